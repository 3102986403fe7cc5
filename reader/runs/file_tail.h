#pragma once

#include <memory>
#include <optional>
#include <string>

#include "graphtap/reader/log_reader.h"
#include "graphtap/reader/record_file.h"
#include "reader/runs/read_history.h"

namespace graphtap {

// How far one file has been read. A visit opens it, reads what is new and closes it again, so an
// idle file costs no descriptor and no buffer.
class FileTail {
 public:
  FileTail() = default;
  explicit FileTail(const proto::Cursor::File& saved);
  void Save(proto::Cursor::File& saved) const;

  // Starts a visit if the file may have something new. Notices go to `batch`, which names the file.
  absl::Status Visit(const std::string& path, const ReadOptions& options, Batch& batch);
  bool is_visiting() const { return file_ != nullptr; }

  // Fills `batch.records`. The visit ends with the data that was there when it began.
  absl::Status Read(const ReadOptions& options, size_t batch_bytes, Batch& batch);

  // Closes a plain file now. The next visit goes on from here.
  void Pause();

  // Takes the file, as `info` has it, for read without reading it.
  void SkipAll(const FileInfo& info);

  // Takes over the position of a file that went away, if this is that file under a new name.
  void AdoptIfRenamed(const FileTail& gone, const std::string& path, FileSystem& files);

  // The same if this is a copy of that file, even one that is still being made.
  void AdoptIfCopied(const FileTail& original, const std::string& path, FileSystem& files);

  // The file should keep this size for good.
  void Finalize(uint64_t bytes);
  bool is_finalized() const { return finalized_bytes_.has_value(); }

  // Has bytes that are no record yet and no damage yet.
  bool is_in_doubt() const { return doubt_.has_value(); }

  bool is_untouched() const { return !has_info_; }
  uint64_t offset() const { return offset_; }
  uint64_t identity() const { return info_.identity; }

  // What it is known to have held past offset(), a cut-off record aside.
  uint64_t UnreadBytes() const;

 private:
  struct Doubt {
    absl::Duration since;
    uint64_t size;
  };

  bool MayHaveNews(const FileInfo& info, const ReadOptions& options) const;
  void CheckFinalizedSize(const FileInfo& info, Batch& batch);
  absl::Status CheckHistory(RecordFile& file, Batch& batch);
  OnDoubt ChoosePatience(const ReadOptions& options);
  void ShrinkHistoryAtRest(const ReadOptions& options);

  uint64_t offset_ = 0;
  ReadHistory history_;
  FileInfo info_;  // At the last visit.
  bool has_info_ = false;
  bool is_cut_short_ = false;  // It holds only the start of what was read, so it has no news.
  bool is_caught_up_ = false;
  uint64_t truncated_bytes_ = 0;
  std::optional<uint64_t> finalized_bytes_;
  bool change_was_reported_ = false;

  absl::Duration changed_at_;   // When a visit last found the file different.
  uint64_t settled_bytes_ = 0;  // The bytes before this have had their time to turn good.
  std::optional<Doubt> doubt_;
  absl::Duration next_look_;     // At an unchanged tail that is no record.
  uint64_t reported_until_ = 0;  // Damage before this has had its notice.

  std::unique_ptr<RecordFile> file_;
  bool must_seek_ = false;
};

}  // namespace graphtap
