#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "daemon/data/input_files.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

// The rows of an infeed's files, each once in an epoch. Not thread-safe.
class RowReader {
 public:
  enum class Outcome : uint8_t {
    kRow,         // It may be a bad one.
    kNotYet,      // Only when following. Ask again later.
    kEndOfEpoch,  // The next call starts another.
    kEnd,
  };

  // Both `config` and `fields` must outlive the reader.
  RowReader(const InfeedConfig* config, std::span<const DataField> fields, InputPosition start)
      : config_(*config), fields_(fields), position_(std::move(start)) {}

  // The cells of a good row have their fields' dtypes.
  absl::StatusOr<Outcome> Next(Row& row);

  // The position just after the last row.
  const InputPosition& position() const { return position_; }

  // Returns how the position has changed since the last call.
  InputAdvance TakeAdvance();

  // "FILE:LINE" for the last row.
  std::string Where(const Row& row) const;

 private:
  // A file that may have rows.
  struct Visit {
    std::string path;
    bool has_successor = true;  // Another file has been written since, so it is likely complete.
    bool has_waited = false;    // The reader has waited for the rest of its last row.
  };

  absl::Status Scan();
  void ScanFollowed(std::vector<std::string> paths);
  void FindRotated(std::vector<std::string>& paths);
  void FollowRenames(const std::map<std::string, FileInfo>& present);
  bool IsRenamed(const std::string& old_path, const FileMark& mark, const std::string& path,
                 const FileInfo& info) const;
  void ForgetDeleted(const std::map<std::string, FileInfo>& present);
  absl::StatusOr<std::optional<Outcome>> Advance();
  absl::Status Open(const Visit& visit);
  absl::StatusOr<bool> CheckIdentity(uint64_t size);
  void EndVisit();
  InfeedConfig::Format FormatOf(const std::string& path) const;

  const InfeedConfig& config_;
  const std::span<const DataField> fields_;
  InputPosition position_;
  bool is_relocated_ = false;
  bool starts_over_ = false;       // These two are for the next advance.
  std::set<std::string> changed_;  // Paths.

  std::deque<Visit> visits_;              // The first is that of `file_`.
  std::map<std::string, FileInfo> seen_;  // Followed files, as of their last visits.
  absl::Duration idle_until_ = -absl::InfiniteDuration();
  absl::Duration next_scan_ = -absl::InfiniteDuration();

  std::string path_;
  InfeedConfig::Format format_ = InfeedConfig::Format::kTfRecord;
  FileMark* mark_ = nullptr;  // In `position_`, while there is a file.
  std::unique_ptr<RowFile> file_;
  bool may_grow_ = false;
};

}  // namespace graphtap
