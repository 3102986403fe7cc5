#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <string>
#include <utility>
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
  // Locks and recovers the run, and starts a segment. On a full disk it succeeds all the same, and
  // Write() later does the steps that failed.
  static absl::StatusOr<std::unique_ptr<SegmentWriter>> Open(const std::string& directory,
                                                             const WriterOptions& options);

  // Finishes the segment and releases the lock.
  ~SegmentWriter();

  // Makes the options' Retention, if any, count this writer. `on_over_limit` is called, on any
  // thread, when Retention has lowered the size limit below the live segment's size. Write() then
  // rotates, even with no frames.
  void RegisterWithRetention(std::function<void()> on_over_limit);

  // Writes whole frames, rotating as need be, and removes them from `frames` as they reach the
  // file. After an error, call again with the rest: nothing ever follows a torn record.
  absl::Status Write(absl::string_view& frames);

  // Returns a sentence for each segment that another program has taken away since the last call.
  std::vector<std::string> TakeRemovals() { return std::exchange(removals_, {}); }

  // Returns the paths to sync so that the writes since the last call survive power loss.
  Paths TakeUnsynced();

  // Ends the live segment. After a failed sync the kernel may have dropped its pages, and a second
  // sync of the same file would not report that.
  void OnSyncFailure();

  // Returns how soon Write() must be called even with no frames, to rotate or to check the files.
  absl::Duration TimeUntilDue() const;

  // Returns the size of the largest record that a reader accepts and that would not push every
  // other run out of a capped logdir.
  uint64_t MaxRecordBytes() const;

  // Returns where the run's last writer left off. Call it before the first Write().
  const RunPosition& recovered() const { return recovered_; }

  // Returns the highest step written so far, or 0.
  int64_t last_step() const { return std::max(last_step_, tally_.last_run_step); }

  // Returns in how many new segments in a row the very first record was only partly written.
  int torn_first_records() const { return torn_first_records_; }
  void ResetTornFirstRecords() { torn_first_records_ = 0; }

 private:
  SegmentWriter(std::string directory, WriterOptions options);

  absl::Status StartSegment();
  void FinishSegment();
  absl::Status LockAndRecoverRun();
  void ContinueFrom(const RunPosition& position);
  bool HoldsLock() const;
  bool is_guest() const { return !guest_name_.empty(); }
  std::string FileName(const SegmentName& name) const;
  absl::Status ReplaceSegment(absl::string_view last_write);
  absl::Duration TimeUntilRotation() const;
  uint64_t SegmentLimit() const;
  absl::string_view FramesThatFit(absl::string_view frames) const;
  absl::Status Append(absl::string_view part, absl::string_view& frames);
  void ResetTally();
  bool HasRecords() const { return tally_.records > 1; }  // The header does not count.

  const std::string directory_;
  const WriterOptions options_;
  std::unique_ptr<WritableFile> lock_;  // Null while the disk has no room for it.
  uint64_t lock_identity_ = 0;
  std::string guest_name_;  // Set for good once it has found that another writer has the run.
  RunPosition recovered_;
  DiskBudget* const budget_;  // Null without retention.

  SegmentName name_;                   // Of the live segment, or else of the last one.
  std::unique_ptr<LiveSegment> file_;  // Null between two segments.
  SegmentTally tally_;
  absl::Duration started_at_;
  std::atomic<uint64_t> live_bytes_ = 0;  // `tally_.bytes`, for retention's threads to read.
  absl::Duration written_at_ = options_.clock->Elapsed();
  absl::Duration next_lock_check_;
  int64_t last_step_ = 0;  // The highest step in the finished segments.
  int torn_first_records_ = 0;
  int removals_in_a_row_ = 0;
  std::vector<std::string> removals_;

  std::deque<SegmentName> unsynced_;
  bool name_is_synced_ = false;      // The live segment's entry in the run's directory.
  bool parents_are_synced_ = false;  // The entries of the run and of its logdir.
};

}  // namespace graphtap
