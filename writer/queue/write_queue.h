#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "graphtap/base/mutex.h"
#include "graphtap/writer/options.h"
#include "writer/queue/batch_writer.h"
#include "writer/queue/write_backlog.h"
#include "writer/queue/write_pacer.h"

namespace graphtap {

// A bounded queue of frames, and the writing thread that takes them to a run's segments.
// Thread-safe. This class does the locking, waiting and waking, and leaves the rest to three parts:
//
//   callers --Push--> WriteBacklog --one batch at a time--> BatchWriter --> SegmentWriter
//                                    (WritePacer says when)
//
// Invariants:
// - Only the writing thread has the BatchWriter, and it uses the disk without holding `mutex_`. So
//   a stalled disk holds up no call but Close() for longer than `write_timeout`.
// - Callers wait only while the disk is healthy, so a stall costs each at most one timeout.
// - Frames reach the file in the order in which they were pushed.
// - `acknowledged_` only rises, and never passes the position of the last frame pushed. Each frame
//   up to it has been written (at kSynced, synced), or else `faults_` rose before it passed.
// - Whenever `mutex_` is free, the thread is not kAsleep with frames queued.
class WriteQueue {
 public:
  WriteQueue(std::unique_ptr<SegmentWriter> segments, WriterOptions options);
  ~WriteQueue();

  // Queues an event with that many values. If the queue stays full, the event is dropped and
  // counted. An event with no values, such as a mirror, is dropped without being counted.
  absl::Status Push(absl::string_view event, uint64_t values) ABSL_LOCKS_EXCLUDED(mutex_);

  // Queues an event from EncodeMessage(), and gives it the next sequence number. A failure has room
  // when other records have none, and starts a sync.
  absl::Status PushMessage(std::string& event, proto::TypedRecord::Kind kind)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Counts a print that the rate limit has dropped.
  void NoteOverRate(absl::string_view node, int64_t step) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns how many times a sync has failed or frames were abandoned. Read it before pushing, and
  // pass it to Commit() or Await(), which fail if there has been a fault since.
  uint64_t faults() const { return faults_.load(); }

  // Waits until all that was pushed is as durable as the options say.
  absl::Status Commit(uint64_t faults_before) ABSL_LOCKS_EXCLUDED(mutex_) {
    return options_.durability == Durability::kBuffered ? absl::OkStatus() : Await(faults_before);
  }

  // Like Commit(), but at kBuffered it waits for the write too.
  absl::Status Await(uint64_t faults_before) ABSL_LOCKS_EXCLUDED(mutex_);

  // Writes what is queued and ends the thread. Returns DATA_LOSS if records were dropped that the
  // file does not report. Later calls do nothing.
  absl::Status Close() ABSL_LOCKS_EXCLUDED(mutex_);

  WriterStats stats() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  enum class State : uint8_t {
    kOpen,
    kClosed,  // Pushes are refused. The thread writes what is left, and ends.
  };

  // Whether the writing thread will find a new frame without being woken. Any thread may set
  // kWoken, and only the writing thread sets the other two.
  enum class ThreadState : uint8_t {
    kActive,  // It is writing or lingering, and will look at the queue soon.
    kAsleep,  // Its last batch was empty, and it waits for a signal or for a distant timer.
    kWoken,   // It is to take the next batch without lingering, and needs no further signal.
  };

  // These run on the callers' threads.
  absl::Status MakeRoom(size_t payload_bytes, bool is_failure)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WaitForRoom(size_t payload_bytes, bool is_failure) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WaitUntilAcknowledged(uint64_t position) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WaitForProgress(absl::Duration deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Drop(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These run on any thread.
  void WakeThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeThreadIfNeeded() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetHealth(const absl::Status& health) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These run on the writing thread. All release `mutex_` while they wait or use the disk.
  void RunThread(std::unique_ptr<SegmentWriter> segments) ABSL_LOCKS_EXCLUDED(mutex_);
  void WaitForWork(const SegmentWriter& segments, bool had_frames)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WaitUntilWoken(absl::Duration timeout) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WriteNextBatch(BatchWriter& writer, WriteBatch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WriteWithRetries(BatchWriter& writer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SyncBatch(BatchWriter& writer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const WriterOptions options_;
  const uint64_t max_record_bytes_;

  mutable Mutex mutex_;
  CondVar work_;      // The writing thread waits on this.
  CondVar progress_;  // Callers wait on this for room, an acknowledgement or a change of health.
  State state_ ABSL_GUARDED_BY(mutex_) = State::kOpen;
  WriteBacklog backlog_ ABSL_GUARDED_BY(mutex_);
  WritePacer pacer_ ABSL_GUARDED_BY(mutex_);

  // These change only under `mutex_`. They are atomic because faults() and the spinning threads
  // read them without it.
  std::atomic<ThreadState> thread_state_ = ThreadState::kActive;
  std::atomic<uint64_t> acknowledged_ = 0;  // The `end_position` of the last finished batch.
  std::atomic<uint64_t> faults_ = 0;

  std::thread thread_;
};

}  // namespace graphtap
