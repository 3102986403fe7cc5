#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "graphtap/reader/matcher.h"
#include "proto/manifest.h"
#include "reader/events/summary_decoder.h"
#include "reader/runs/directory.h"
#include "reader/runs/file_tail.h"

namespace graphtap {

// What the runs of one reader share.
struct ReadContext {
  ReadOptions options;
  Matcher matcher;
  size_t batch_bytes = RecordReaderOptions().batch_bytes;
};

// How far one directory has been read. It works in passes: each looks at the directory, and then
// reads the files that are due in name order.
class RunTail {
 public:
  enum class Scope : uint8_t {
    kScheduledFiles,  // Those given to ScheduleFile().
    kLiveFiles,       // Also new files, and those that are not finalized.
    kEverything,
  };

  RunTail(RunLocation location, ReadContext* context);
  void Restore(const proto::Cursor::Run& saved);
  void Save(proto::Cursor::Run& saved) const;

  // Saves what changed since the last call, or since Restore(). Returns false if nothing did.
  bool SaveChanges(proto::Cursor::Run& update);

  // These two add to what the next pass reads.
  void WidenScope(Scope scope) { scope_ = std::max(scope_, scope); }
  void ScheduleFile(const std::string& name);

  // Looks at the directory. Returns its subdirectories if it listed them.
  std::vector<std::string> BeginPass(Batch& batch);

  // Takes the place of BeginPass() for a directory that must not be read.
  void SkipPass() { scope_ = Scope::kScheduledFiles; }

  // Reads the next batch of the pass. Returns false, with nothing added to the batch but notices,
  // once the pass is over.
  bool Next(Batch& batch);

  // Gives up the descriptor until the next batch, where that is cheap.
  void Pause();

  const RunLocation& location() const { return location_; }
  size_t file_count() const { return files_.size(); }
  bool is_missing() const { return is_missing_; }
  bool needs_another_pass() const { return scope_ != Scope::kScheduledFiles; }
  bool is_in_doubt() const { return is_in_doubt_; }

 private:
  struct File {
    FileTail tail;
    bool is_gone = false;
    bool is_unreadable = false;
    size_t saved_hash = 0;  // The hash of the file's entry in the cursor, or 0 if it has none.
  };
  using Files = std::map<std::string, File>;

  bool SaveFile(const Files::value_type& file, proto::Cursor::Run& saved) const;
  void SaveFileIfChanged(const std::string& name, proto::Cursor::Run& update);
  void SaveTags(size_t first, proto::Cursor::Run& saved) const;
  void Forget(const std::string& name);
  absl::StatusOr<std::vector<std::string>> Refresh(Batch& batch);
  void MarkGone(const std::vector<std::string>& present);
  void ReportGone(Batch& batch);
  void ReportIfUnread(const Files::value_type& gone, Batch& batch) const;
  void AddFile(const std::string& name, Batch& batch);
  void AdoptIfRotated(Files::value_type& added);
  void ReadManifests(Batch& batch);
  void ApplyManifest(const std::string& manifest, const absl::StatusOr<ManifestPart>& part,
                     Batch& batch);
  void FinalizeOlderFiles();
  void ConsultSummary(Files::value_type& entry, Batch& batch);
  absl::Status ReadFile(Files::value_type& entry, Batch& batch, bool& has_read);
  std::string Relative(const std::string& name) const { return JoinPath(location_.relative, name); }

  const RunLocation location_;
  ReadContext& context_;
  const bool is_wanted_;
  Files files_;
  SummaryDecoder summaries_;

  Scope scope_ = Scope::kEverything;
  std::set<std::string> scheduled_;  // The files that the next pass will read.
  std::deque<std::string> due_;      // The files that this pass has yet to read.
  std::deque<std::string> gone_;     // Deleted files whose positions are still kept, oldest first.
  std::vector<std::string> newly_gone_;  // Those of them that ReportGone() has yet to look at.

  // What the next update of the cursor must look at, and what the last one left.
  std::set<std::string> unsaved_;
  size_t saved_tags_ = 0;
  bool saved_has_unread_past_ = false;

  FileInfo listed_;  // The directory, when it was last listed.
  FileInfo manifest_info_;
  uint64_t manifest_offset_ = 0;
  std::vector<std::string> older_manifests_;  // Listed, and not yet read.
  std::string last_older_manifest_;
  std::map<std::string, uint64_t> unlisted_;  // Final sizes of segments that the next listing has.
  bool is_missing_ = false;
  bool is_unreadable_ = false;
  bool is_in_doubt_ = false;
};

}  // namespace graphtap
