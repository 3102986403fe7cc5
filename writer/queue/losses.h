#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include "graphtap/writer/options.h"

namespace graphtap {

// What would be lost with some frames. Mirrors and END records count for nothing.
struct FrameCounts {
  uint64_t records = 0;         // The records that a reader shows, other than LOSS records.
  uint64_t reported_drops = 0;  // The sum of the dropped records that the LOSS records report.
};

// Dropped records that are to be reported in one LOSS record.
struct Loss {
  void Add(uint64_t count, absl::Time now);

  // Returns the text of the LOSS record.
  std::string Describe() const;

  std::string node;  // Empty unless the rate limit dropped the records.
  std::string cause;
  uint64_t records = 0;
  absl::Time first;
  absl::Time last;
};

// Counts the records that are missing from a writer's files. It gathers drops into losses, for the
// caller to report in LOSS records, and keeps WriterOptions::on_unwritten up to date.
//
// A record is "unwritten" if it has lapsed and is still queued, or if it was dropped and no LOSS
// record in the file reports it yet. Not thread-safe.
class Losses {
 public:
  // `options` must outlive this. Its `earlier_loss`, if any, is due at once.
  explicit Losses(const WriterOptions* options);

  // Counts a record that has entered the queue.
  void NoteQueued() { ++queued_; }

  // Marks all records that are in the queue as lapsed: their callers will not wait for them.
  void NoteLapse() { lapsed_ = queued_; }

  // Counts the oldest frames of the queue as having reached the file.
  void NoteWritten(FrameCounts counts);

  // Counts the oldest frames of the queue as dropped. The drops that they reported are due again.
  void NoteAbandoned(FrameCounts counts, absl::string_view cause);

  // Each of these counts one record that was dropped without entering the queue.
  void NoteDropped(absl::string_view cause);
  void NoteOverRate(absl::string_view node);

  // Returns how long it is until TakeDue() has something, or infinity if there is no loss.
  absl::Duration TimeUntilDue() const;

  // Removes and returns the losses that should be reported now. Those of the rate limit are held
  // back for a moment, so that a flood makes few LOSS records.
  std::vector<Loss> TakeDue();

  // Removes and returns every loss.
  std::vector<Loss> TakeAll();

  // Calls `on_unwritten` if the number of unwritten records has changed since the last call.
  void Publish(uint64_t last_sequence) {
    if (CountUnwritten() != unwritten_.count) PublishChange(last_sequence);
  }

  // Returns how many records have been dropped in all, those of `earlier_loss` included.
  uint64_t dropped() const { return dropped_; }

  // Returns the loss that NoteDropped() and NoteAbandoned() have gathered since it was last taken.
  const Loss& write_loss() const { return write_loss_; }

 private:
  uint64_t CountUnwritten() const {
    const uint64_t lapsed_in_queue = lapsed_ - std::min(lapsed_, dequeued_);
    return lapsed_in_queue + dropped_ - reported_;
  }
  void PublishChange(uint64_t last_sequence);
  std::vector<Loss> TakeAllButRateLosses();

  const WriterOptions& options_;
  Loss earlier_loss_;
  Loss write_loss_;
  std::map<std::string, Loss, std::less<>> rate_losses_;  // By node.
  absl::Duration rate_losses_due_at_ = absl::InfiniteDuration();

  // Numbers of records since the start. Records leave the queue in order, so the first three are
  // also positions in it, and neither `lapsed_` nor `dequeued_` passes `queued_`.
  uint64_t queued_ = 0;
  uint64_t lapsed_ = 0;
  uint64_t dequeued_ = 0;
  uint64_t dropped_ = 0;
  uint64_t reported_ = 0;       // The drops that the file reports. At most `dropped_`.
  UnwrittenRecords unwritten_;  // As last published.
};

}  // namespace graphtap
