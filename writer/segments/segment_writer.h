#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "graphtap/writer/options.h"
#include "writer/segments/live_segment.h"
#include "writer/segments/run_recovery.h"
#include "writer/segments/segment_tally.h"
#include "writer/segments/syncer.h"

namespace graphtap {

class DiskBudget;

// Puts frames into a run's segments and keeps its manifest. Every call blocks on the disk. Not
// thread-safe.
class SegmentWriter {
 public:
  // Locks and recovers the run, and starts a segment. What a full disk denies is left to Write().
  static absl::StatusOr<std::unique_ptr<SegmentWriter>> Open(const std::string& directory,
                                                             const WriterOptions& options);

  // Finishes the segment and releases the lock.
  ~SegmentWriter();

  // `recheck` is called, on any thread, when Write() would rotate even with no frames.
  void JoinRetention(std::function<void()> recheck);

  // Writes whole frames, rotating as need be, and removes them from `frames` as they reach the
  // file. After an error, call again with the rest: nothing ever follows a torn record.
  absl::Status Write(absl::string_view& frames);

  // A sentence for each segment that another program has taken away since the last call.
  std::vector<std::string> TakeRemovals() { return std::exchange(removals_, {}); }

  // What to sync for the writes since the last call to survive power loss.
  Paths TakeUnsynced();

  // The kernel may have dropped the pages, and a second sync would not say so.
  void OnSyncFailure();

  // How long until Write() is due even with no frames, to rotate or to look after the files.
  absl::Duration TimeLeft() const;

  // What a reader takes, and what would not push every other run out of a capped logdir.
  uint64_t MaxRecordBytes() const;

  // Ask before the first Write().
  const RunPosition& recovered() const { return recovered_; }

  // The highest step written so far, or 0.
  int64_t last_step() const { return std::max(last_step_, tally_.last_run_step); }

  // How many segments in a row were torn by their very first record.
  int false_starts() const { return false_starts_; }
  void ForgetFalseStarts() { false_starts_ = 0; }

 private:
  SegmentWriter(std::string directory, WriterOptions options);

  absl::Status StartSegment();
  void FinishSegment();
  absl::Status Claim();
  void GoOnFrom(const RunPosition& position);
  bool HoldsLock() const;
  absl::Status ReplaceSegment(absl::string_view last_write);
  absl::Duration TimeUntilRotation() const;
  uint64_t SegmentLimit() const;
  absl::string_view FramesThatFit(absl::string_view frames) const;
  absl::Status Append(absl::string_view part, absl::string_view& frames);
  bool HasRecords() const { return tally_.records > 1; }

  const std::string directory_;
  const WriterOptions options_;
  std::unique_ptr<WritableFile> lock_;  // Null while the disk has no room for it.
  uint64_t lock_identity_ = 0;
  RunPosition recovered_;
  DiskBudget* const budget_;

  SegmentName name_;
  std::unique_ptr<LiveSegment> file_;
  SegmentTally tally_;
  absl::Duration started_at_;
  std::atomic<uint64_t> live_bytes_ = 0;  // For retention's threads.
  absl::Duration written_at_ = options_.clock->Elapsed();
  absl::Duration next_lock_check_;
  int64_t last_step_ = 0;  // Of the finished segments.
  int false_starts_ = 0;
  int removals_in_a_row_ = 0;
  std::vector<std::string> removals_;

  std::deque<SegmentName> unsynced_;
  bool name_is_synced_ = false;
  bool parents_are_synced_ = false;
};

}  // namespace graphtap
