#pragma once

#include <string>
#include <vector>

#include "graphtap/writer/options.h"
#include "writer/event_encoding.h"
#include "writer/queue/frame_buffer.h"
#include "writer/queue/losses.h"
#include "writer/queue/write_health.h"

namespace graphtap {

// Frames that go to the disk together.
struct WriteBatch {
  FrameBuffer frames;
  FrameCounts counts;
  uint64_t end_position = 0;        // How many frames this batch and all earlier ones hold.
  bool holds_failure = false;       // A failure starts a sync, whatever the durability.
  bool has_blocked_caller = false;  // A caller found the batch full, and waits for the next.
};

// Whether a record of this kind is a failed assertion, a numerics failure or an error.
inline bool IsFailureRecord(proto::TypedRecord::Kind kind) {
  return kind == proto::TypedRecord::ASSERT || kind == proto::TypedRecord::NUMERICS ||
         kind == proto::TypedRecord::ERROR;
}

// The bookkeeping of a WriteQueue: the batch that is being filled, the sequence numbers, the health
// and the counts of what was lost. It never waits and never touches the disk. Not thread-safe.
//
// Invariants:
// - Sequence numbers rise in the order of the frames. A message that is dropped here uses up its
//   number, so that a reader sees the gap.
// - A record that is dropped or abandoned is counted in a loss until a LOSS record that reports it
//   has been written.
// - While the disk is not healthy, `on_unwritten` has been told of a record by the time that the
//   call which adds or drops it returns.
class WriteBacklog {
 public:
  // Failures may take this much beyond `queue_bytes`, so that they are the last to be dropped.
  static constexpr size_t kFailureReserveBytes = kMiB;

  // Continues after the run's `last_sequence` and `last_step`, and starts with a LOSS record for
  // the `earlier_loss` of `options`, if there is one. `options` must outlive this.
  WriteBacklog(const WriterOptions* options, uint64_t last_sequence, int64_t last_step);

  // Returns the batch that is being filled.
  const WriteBatch& queued() const { return queued_; }

  const WriteHealth& health() const { return health_; }
  const Losses& losses() const { return losses_; }
  WriterStats stats() const;

  // Returns why records were last dropped, abandoned or left unsynced.
  const absl::Status& last_fault() const { return last_fault_; }

  // Whether the payload fits within `queue_bytes`. An empty batch takes a payload of any size.
  bool HasRoom(size_t payload_bytes, bool is_failure) const;

  // Allocates what adding the payload needs. Returns RESOURCE_EXHAUSTED if there is no memory.
  absl::Status Reserve(size_t payload_bytes);

  // Adds an event with that many values. One with no values is not counted as a record.
  void AddEvent(absl::string_view event, uint64_t values);

  // Gives an event from EncodeMessage() the next sequence number, and adds it.
  void AddMessage(std::string& event, proto::TypedRecord::Kind kind);

  // Uses up the sequence number of a message that will not be added.
  void SkipSequenceNumber() { ++sequence_; }

  // Counts a record that could not be added, and returns the error for its caller.
  absl::Status Drop(const absl::Status& cause);

  // Counts a print that the rate limit has dropped.
  void NoteOverRate(absl::string_view node, int64_t step);

  void NoteBlockedCaller() { queued_.has_blocked_caller = true; }

  // These two only add to stats(). A message that is not a failure is ignored.
  void CountFailure(proto::TypedRecord::Kind kind);
  void CountLapse() { ++stats_.lapses; }

  // Moves what is queued into `batch`, whose frames must be empty, and reuses their memory.
  void TakeBatch(WriteBatch& batch);

  // These say what became of the oldest frames that were taken.
  void NoteWritten(FrameCounts counts) { losses_.NoteWritten(counts); }
  void NoteAbandoned(FrameCounts counts, const absl::Status& cause);
  void NoteFailedSync(const absl::Status& cause);

  // Records whether the disk works, and returns whether that has changed.
  bool SetHealth(const absl::Status& health);

  // Raises the step at which the backlog adds its own records, which are the following.
  void AdvanceToStep(int64_t step) { last_step_ = std::max(last_step_, step); }

  // Adds a note that another program has taken a segment away, and reports it to the owner.
  void AddRemovalNote(const std::string& text);

  // Adds LOSS records for the losses that are due. They may pass `queue_bytes`, so this adds none
  // while the disk is not healthy.
  void AddDueLossRecords();

  // Adds LOSS records for all losses, whatever the health. Use it when the writer closes.
  void AddAllLossRecords() { AddLossRecords(losses_.TakeAll()); }

 private:
  void AddFrame(absl::string_view payload);
  void AddLossRecords(const std::vector<Loss>& losses);
  std::string EncodeOwnMessage(const MessageFields& message);

  const WriterOptions& options_;
  WriteBatch queued_;
  uint64_t sequence_;  // The last sequence number that was used.
  int64_t last_step_;
  WriteHealth health_;
  absl::Status last_fault_;
  Losses losses_;
  WriterStats stats_;
};

}  // namespace graphtap
