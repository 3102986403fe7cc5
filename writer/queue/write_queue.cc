#include "writer/queue/write_queue.h"

#include "base/background_thread.h"
#include "base/spin.h"
#include "base/status.h"
#include "base/units.h"

namespace graphtap {
namespace {

// Threads wait in real time, whichever clock the options name.
absl::Duration DeadlineAfter(absl::Duration timeout) { return SystemClock().Elapsed() + timeout; }
absl::Duration TimeUntil(absl::Duration deadline) { return deadline - SystemClock().Elapsed(); }

}  // namespace

WriteQueue::WriteQueue(std::unique_ptr<SegmentWriter> segments, WriterOptions options)
    : options_(std::move(options)),
      max_record_bytes_(segments->MaxRecordBytes()),
      backlog_(&options_, segments->recovered().last_sequence, segments->last_step()),
      pacer_(options_.durability),
      thread_(&WriteQueue::RunThread, this, std::move(segments)) {}

WriteQueue::~WriteQueue() { Close().IgnoreError(); }

absl::Status WriteQueue::Push(absl::string_view event, uint64_t values) {
  const MutexLock lock(mutex_);
  const absl::Status room = MakeRoom(event.size(), /*is_failure=*/false);
  if (!room.ok()) return values > 0 ? Drop(room) : room;
  backlog_.AddEvent(event, values);
  WakeThreadIfNeeded();
  return absl::OkStatus();
}

absl::Status WriteQueue::PushMessage(std::string& event, proto::TypedRecord::Kind kind) {
  const bool is_failure = IsFailureRecord(kind);
  const MutexLock lock(mutex_);
  if (is_failure) backlog_.CountFailure(kind);
  const absl::Status room = MakeRoom(event.size(), is_failure);
  if (!room.ok()) {
    backlog_.SkipSequenceNumber();
    return Drop(room);
  }
  backlog_.AddMessage(event, kind);
  if (is_failure) {
    WakeThread();
  } else {
    WakeThreadIfNeeded();
  }
  return absl::OkStatus();
}

void WriteQueue::NoteOverRate(absl::string_view node, int64_t step) {
  const MutexLock lock(mutex_);
  const absl::Duration time_until_due = backlog_.losses().TimeUntilDue();
  if (time_until_due <= absl::ZeroDuration()) {
    backlog_.AddDueLossRecords();
    WakeThreadIfNeeded();
  }
  backlog_.NoteOverRate(node, step);
  // The writing thread has no timer yet for reporting this loss. It sets one when it wakes.
  if (time_until_due == absl::InfiniteDuration()) WakeThread();
}

// After OK, the backlog takes the payload without passing its limit or allocating.
absl::Status WriteQueue::MakeRoom(size_t payload_bytes, bool is_failure) {
  if (payload_bytes > max_record_bytes_) {
    return InvalidArgument("a record of ", payload_bytes, " bytes is over the limit of ",
                           FormatBytes(max_record_bytes_));
  }
  if (!backlog_.HasRoom(payload_bytes, is_failure)) WaitForRoom(payload_bytes, is_failure);
  if (state_ == State::kClosed) return absl::FailedPreconditionError("the writer is closed");
  if (!backlog_.HasRoom(payload_bytes, is_failure)) return backlog_.health().status();
  return backlog_.Reserve(payload_bytes);
}

// Returns when there is room, the queue is closed, or the disk is not healthy.
void WriteQueue::WaitForRoom(size_t payload_bytes, bool is_failure) {
  const absl::Duration deadline = DeadlineAfter(options_.write_timeout);
  while (!backlog_.HasRoom(payload_bytes, is_failure) && state_ == State::kOpen) {
    backlog_.NoteBlockedCaller();
    WakeThread();
    if (!WaitForProgress(deadline)) return;
  }
}

// Waits once on `progress_`. Returns false instead if the caller must give up because the disk is
// not healthy. A disk that has let `deadline` pass is marked as stalled.
bool WriteQueue::WaitForProgress(absl::Duration deadline) {
  if (!backlog_.health().ok()) return false;
  const absl::Duration timeout = TimeUntil(deadline);
  if (timeout > absl::ZeroDuration()) {
    progress_.WaitFor(mutex_, timeout);
    return true;
  }
  SetHealth(
      absl::DeadlineExceededError(absl::StrCat("the disk took longer than write_timeout (",
                                               absl::FormatDuration(options_.write_timeout), ")")));
  return false;
}

absl::Status WriteQueue::Drop(const absl::Status& cause) {
  if (state_ == State::kClosed) return cause;
  absl::Status error = backlog_.Drop(cause);
  WakeThread();  // It adds the LOSS record.
  return error;
}

absl::Status WriteQueue::Await(uint64_t faults_before) {
  const MutexLock lock(mutex_);
  const uint64_t position = backlog_.queued().end_position;
  if (!backlog_.queued().frames.empty()) {
    thread_state_ = ThreadState::kWoken;
    if (pacer_.AddWaiter()) {
      const MutexUnlock unlock(mutex_);  // Or the thread would wake only to block on the mutex.
      work_.Signal();
    }
  }
  const bool is_acknowledged = WaitUntilAcknowledged(position);
  if (is_acknowledged && faults_ == faults_before) return absl::OkStatus();
  backlog_.CountLapse();
  return is_acknowledged ? backlog_.last_fault() : backlog_.health().status();
}

// Returns false if it gave up because the disk is not healthy.
bool WriteQueue::WaitUntilAcknowledged(uint64_t position) {
  const auto is_acknowledged = [&] { return acknowledged_ >= position; };
  if (pacer_.wait_mode() == WritePacer::WaitMode::kSpinFirst) {
    const MutexUnlock unlock(mutex_);
    SpinUntil(WritePacer::kSpinTime, is_acknowledged);
  }
  if (is_acknowledged()) return true;
  const absl::Duration deadline = DeadlineAfter(options_.write_timeout);
  while (WaitForProgress(deadline)) {
    if (is_acknowledged()) return true;
  }
  return false;
}

absl::Status WriteQueue::Close() {
  const MutexLock lock(mutex_);
  if (state_ == State::kClosed) return absl::OkStatus();
  state_ = State::kClosed;
  backlog_.AddAllLossRecords();
  thread_state_ = ThreadState::kWoken;
  work_.Signal();  // Even if it was kWoken already, the thread may be waiting to retry a write.
  progress_.SignalAll();
  {
    const MutexUnlock unlock(mutex_);
    thread_.join();
  }
  const Loss& loss = backlog_.losses().write_loss();
  return loss.records == 0 ? absl::OkStatus() : absl::DataLossError(loss.Describe());
}

WriterStats WriteQueue::stats() const {
  const MutexLock lock(mutex_);
  return backlog_.stats();
}

void WriteQueue::WakeThread() {
  if (thread_state_ == ThreadState::kWoken) return;
  thread_state_ = ThreadState::kWoken;
  work_.Signal();
}

// Call this after adding frames. An active thread finds them by itself, which saves a system call.
void WriteQueue::WakeThreadIfNeeded() {
  const size_t bytes = backlog_.queued().frames.size();
  if (bytes >= kFullBatchBytes || (bytes > 0 && thread_state_ == ThreadState::kAsleep))
    WakeThread();
}

void WriteQueue::SetHealth(const absl::Status& health) {
  if (backlog_.SetHealth(health)) progress_.SignalAll();
}

void WriteQueue::RunThread(std::unique_ptr<SegmentWriter> segments) {
  BlockSignalsOnThisThread();
  // Declared before the lock, because its destructor uses the disk and may run these callbacks.
  BatchWriter writer(std::move(segments), options_.files, [this](const absl::Status& status) {
    const MutexLock lock(mutex_);
    backlog_.health().Report(status);
  });
  writer.segments().RegisterWithRetention([this] {
    const MutexLock lock(mutex_);
    WakeThread();
  });
  WriteBatch batch;
  bool had_frames = false;

  const MutexLock lock(mutex_);
  while (state_ == State::kOpen || !backlog_.queued().frames.empty()) {
    WaitForWork(writer.segments(), had_frames);
    had_frames = !backlog_.queued().frames.empty();
    if (had_frames || state_ == State::kOpen) WriteNextBatch(writer, batch);

    backlog_.AdvanceToStep(writer.segments().last_step());
    for (const std::string& text : writer.segments().TakeRemovals()) backlog_.AddRemovalNote(text);
    if (state_ == State::kOpen) {
      backlog_.AddDueLossRecords();
    } else if (backlog_.health().ok()) {
      backlog_.AddAllLossRecords();
    }
    WakeThreadIfNeeded();
  }
}

// Returns when it is time for the next batch. `had_frames` says whether the last batch had any.
void WriteQueue::WaitForWork(const SegmentWriter& segments, bool had_frames) {
  const absl::Duration start = SystemClock().Elapsed();
  if (pacer_.wait_mode() == WritePacer::WaitMode::kSpinFirst) {
    const MutexUnlock unlock(mutex_);
    SpinUntil(WritePacer::kSpinTime, [&] { return thread_state_ == ThreadState::kWoken; });
  }
  if (had_frames || !backlog_.queued().frames.empty()) {
    WaitUntilWoken(pacer_.linger_time());
  } else if (thread_state_ != ThreadState::kWoken) {
    thread_state_ = ThreadState::kAsleep;
    WaitUntilWoken(std::min(segments.TimeUntilDue(), backlog_.losses().TimeUntilDue()));
  }
  pacer_.NoteWait(SystemClock().Elapsed() - start);

  if (had_frames && pacer_.ExpectsMoreWaiters()) {
    const absl::Duration deadline = DeadlineAfter(pacer_.group_commit_time());
    while (pacer_.ExpectsMoreWaiters()) {
      if (!work_.WaitFor(mutex_, TimeUntil(deadline))) break;
    }
  }
  thread_state_ = ThreadState::kActive;
}

void WriteQueue::WaitUntilWoken(absl::Duration timeout) {
  if (thread_state_ == ThreadState::kWoken) return;
  const absl::Duration deadline = DeadlineAfter(timeout);
  while (thread_state_ != ThreadState::kWoken && state_ == State::kOpen) {
    if (!work_.WaitFor(mutex_, TimeUntil(deadline))) break;
  }
}

// `batch` is only for its memory, which it keeps from one call to the next.
void WriteQueue::WriteNextBatch(BatchWriter& writer, WriteBatch& batch) {
  backlog_.TakeBatch(batch);
  pacer_.NoteBatchTaken();
  if (batch.has_blocked_caller) progress_.SignalAll();

  writer.Begin(batch.frames.view(), batch.counts);
  WriteWithRetries(writer);
  if (options_.durability == Durability::kSynced && !batch.frames.empty()) {
    SyncBatch(writer);
  } else if (batch.holds_failure) {
    const MutexUnlock unlock(mutex_);
    writer.StartSync();
  }
  acknowledged_ = batch.end_position;
  batch.frames.Clear(/*max_kept_bytes=*/options_.queue_bytes);

  const MutexUnlock unlock(mutex_);  // Or the callers would wake only to block on the mutex.
  progress_.SignalAll();
}

// An open queue tries for as long as it takes. A closed one gives up when a retry gets nowhere.
void WriteQueue::WriteWithRetries(BatchWriter& writer) {
  while (true) {
    const bool is_last_try = state_ == State::kClosed && !backlog_.health().ok();
    WriteAttempt attempt;
    {
      const MutexUnlock unlock(mutex_);
      attempt = writer.TryWrite(is_last_try);
    }
    backlog_.NoteWritten(attempt.written);
    SetHealth(attempt.status);
    if (attempt.abandoned) {
      ++faults_;
      backlog_.NoteAbandoned(*attempt.abandoned, attempt.status);
    }
    if (attempt.next == WriteAttempt::Next::kDone) return;
    if (attempt.next == WriteAttempt::Next::kRetryNow) continue;

    const absl::Duration deadline = DeadlineAfter(attempt.retry_delay);
    while (state_ == State::kOpen) {
      if (!work_.WaitFor(mutex_, TimeUntil(deadline))) break;
    }
  }
}

void WriteQueue::SyncBatch(BatchWriter& writer) {
  absl::Status status;
  absl::Duration duration;
  {
    const MutexUnlock unlock(mutex_);
    const absl::Duration start = SystemClock().Elapsed();
    status = writer.Sync();
    duration = SystemClock().Elapsed() - start;
  }
  pacer_.NoteSync(duration);
  // The sync has returned, so a stall is over. A failed sync fails only the callers of this batch.
  if (backlog_.health().state() == WriteHealth::State::kStalled) SetHealth(absl::OkStatus());
  if (status.ok()) return;
  ++faults_;
  backlog_.NoteFailedSync(status);
}

}  // namespace graphtap
