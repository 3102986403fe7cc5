#include "writer/write_queue.h"

#include <csignal>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/proto/record_reader.h"
#include "proto/frame.h"
#include "writer/event_encoding.h"

namespace graphtap {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// How long records wait for company. Both leave slack for the 100 ms and 2 ms that are promised.
constexpr milliseconds kBufferedLinger(50);
constexpr microseconds kWrittenLinger(1000);

constexpr size_t kBatchBytes = 256 * kKiB;
constexpr size_t kFailureReserveBytes = kMiB;
constexpr milliseconds kFirstRetry(10);
constexpr milliseconds kLongestRetry(1000);

// A record that tears this many new segments will never fit, as under a file-size limit.
constexpr int kMaxFalseStarts = 3;

uint64_t CountFrames(absl::string_view frames) {
  uint64_t count = 0;
  for (; !frames.empty(); ++count) {
    frames.remove_prefix(PayloadOf(frames.data()).size() + kFrameOverheadBytes);
  }
  return count;
}

std::chrono::nanoseconds ToWait(absl::Duration duration) {
  return absl::ToChronoNanoseconds(std::min(duration, absl::Hours(24)));  // Cannot overflow.
}

}  // namespace

void WriteQueue::Frames::Add(absl::string_view payload) {
  const size_t end = size + payload.size() + kFrameOverheadBytes;
  if (end > memory.size()) memory.resize(std::max(end, size + size / 2));
  WriteFrame(payload, &memory[size]);
  size = end;
}

WriteQueue::WriteQueue(std::unique_ptr<SegmentWriter> segments, WriterOptions options)
    : options_(std::move(options)),
      segments_(std::move(segments)),
      sequence_(segments_->recovered().last_sequence),
      thread_(&WriteQueue::Drain, this) {}

WriteQueue::~WriteQueue() { Close().IgnoreError(); }

absl::Status WriteQueue::Push(absl::string_view payload) {
  Lock lock(mutex_);
  RETURN_IF_ERROR(WaitForRoom(lock, payload.size(), /*is_failure=*/false));
  Enqueue(payload);
  return absl::OkStatus();
}

absl::Status WriteQueue::PushMessage(std::string& event, bool is_failure) {
  Lock lock(mutex_);
  const absl::Status room = WaitForRoom(lock, event.size(), is_failure);
  SetSequence(++sequence_, event);  // Even for a record that is dropped, so that the gap shows.
  RETURN_IF_ERROR(room);
  Enqueue(event);
  if (is_failure) {
    wants_sync_ = true;
    Wake();
  }
  return absl::OkStatus();
}

absl::Status WriteQueue::WaitForRoom(Lock& lock, size_t payload_bytes, bool is_failure) {
  if (payload_bytes > kMaxRecordBytes) {
    return Drop(1, InvalidArgument("a record of ", FormatBytes(payload_bytes),
                                   " is over the limit of ", FormatBytes(kMaxRecordBytes)));
  }
  const size_t limit = options_.queue_bytes + (is_failure ? kFailureReserveBytes : 0);
  const auto has_room = [&] {
    return queued_.size == 0 || queued_.size + payload_bytes + kFrameOverheadBytes <= limit;
  };
  if (!has_room()) {
    Wake();
    const auto is_settled = [&] { return has_room() || !health_.ok() || is_closing_; };
    if (options_.durability == Durability::kSynced) {
      progress_.wait(lock, is_settled);
    } else if (!progress_.wait_for(lock, ToWait(options_.write_timeout), is_settled)) {
      SetHealth(absl::DeadlineExceededError("the disk has stalled"));
    }
    if (!has_room() && !is_closing_) return Drop(1, health_);
  }
  return is_closing_ ? absl::FailedPreconditionError("the writer is closed") : absl::OkStatus();
}

void WriteQueue::Enqueue(absl::string_view payload) {
  queued_.Add(payload);
  ++pushed_;
  if (is_asleep_ || queued_.size >= kBatchBytes) Wake();
}

void WriteQueue::Wake() {
  if (!std::exchange(is_urgent_, true)) work_.notify_one();
}

absl::Status WriteQueue::Drop(uint64_t records, const absl::Status& cause) {
  absl::Status status = absl::DataLossError(absl::StrCat("dropping records: ", cause.message()));
  loss_.last = options_.clock->Now();
  if (loss_.records == 0) {
    loss_.first = loss_.last;
    if (options_.on_health_change) options_.on_health_change(status);
  }
  loss_.records += records;
  stats_.dropped_records += records;
  last_fault_ = cause;
  Wake();
  return status;
}

void WriteQueue::EnqueueLoss() {
  const Loss loss = std::exchange(loss_, {});
  const auto format = [](absl::Time time) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
  };
  const std::string text =
      absl::StrCat("lost ", loss.records, " record(s) from ", format(loss.first), " to ",
                   format(loss.last), ": ", last_fault_.message());
  std::string event;
  EncodeMessage({ToWallTime(options_.clock->Now()), segments_->last_step()},
                {.kind = proto::TypedRecord::LOSS, .text = text}, event);
  SetSequence(++sequence_, event);
  Enqueue(event);
}

void WriteQueue::SetHealth(const absl::Status& health) {
  const bool has_changed = health.code() != health_.code();
  health_ = health;
  if (!has_changed) return;
  progress_.notify_all();
  if (options_.on_health_change) options_.on_health_change(health);
}

absl::Status WriteQueue::Commit(uint64_t faults_before, Durability floor) {
  const Durability durability = std::max(options_.durability, floor);
  if (durability == Durability::kBuffered) return absl::OkStatus();
  Lock lock(mutex_);
  const uint64_t ticket = pushed_;
  const uint64_t& reached = durability == Durability::kSynced ? synced_ : written_;
  const auto is_settled = [&] { return reached >= ticket || !health_.ok(); };
  if (queued_.size > 0) Wake();
  if (durability == Durability::kSynced || floor == Durability::kWritten) {
    progress_.wait(lock, is_settled);
  } else if (!progress_.wait_for(lock, ToWait(options_.write_timeout), is_settled)) {
    SetHealth(absl::DeadlineExceededError("the disk has stalled"));
  }
  if (reached >= ticket && faults_ == faults_before) return absl::OkStatus();
  ++stats_.lapses;
  return reached >= ticket ? last_fault_ : health_;
}

absl::Status WriteQueue::Close() {
  Lock lock(mutex_);
  if (std::exchange(is_closing_, true)) return absl::OkStatus();
  work_.notify_one();
  progress_.notify_all();
  lock.unlock();
  thread_.join();
  lock.lock();
  if (loss_.records == 0) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("lost ", loss_.records, " record(s): ", last_fault_.message()));
}

WriterStats WriteQueue::stats() const {
  const Lock lock(mutex_);
  return stats_;
}

void WriteQueue::Drain() {
  // Signals are for the program's own threads. Blocked, SIGXFSZ also becomes a plain write error.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);

  Lock lock(mutex_);
  for (bool was_busy = false; !is_closing_ || queued_.size > 0;) {
    WaitForWork(lock, was_busy);
    was_busy = queued_.size > 0;
    if (was_busy || !is_closing_) WriteBatch(lock);
    if (loss_.records > 0 && health_.ok()) EnqueueLoss();
  }
  lock.unlock();
  segments_->FinishSegment();
  segments_.reset();
}

// While records keep coming it looks again by itself, which spares their writers a system call.
void WriteQueue::WaitForWork(Lock& lock, bool was_busy) {
  const auto is_called = [&] { return is_urgent_ || is_closing_; };
  if (was_busy || queued_.size > 0) {
    const bool is_buffered = options_.durability == Durability::kBuffered;
    work_.wait_for(lock, is_buffered ? kBufferedLinger : kWrittenLinger, is_called);
  } else {
    is_asleep_ = true;
    work_.wait_for(lock, ToWait(segments_->TimeLeft()), is_called);
    is_asleep_ = false;
  }
  is_urgent_ = false;
}

void WriteQueue::WriteBatch(Lock& lock) {
  std::swap(batch_, queued_);
  const uint64_t end = pushed_;
  const bool must_sync = std::exchange(wants_sync_, false) ||
                         (options_.durability == Durability::kSynced && batch_.size > 0);
  if (batch_.size >= options_.queue_bytes / 2) progress_.notify_all();

  if (must_sync) segments_->PrepareToSync();
  WriteWithRetries(lock, batch_.view());
  written_ = end;
  batch_.size = 0;
  if (batch_.memory.size() > 2 * options_.queue_bytes) batch_ = {};

  if (must_sync) {
    if (options_.durability != Durability::kSynced) progress_.notify_all();
    lock.unlock();
    const absl::Status status = segments_->Sync();
    lock.lock();
    synced_ = end;
    if (!status.ok()) {
      ++faults_;
      last_fault_ = status;
      if (options_.on_health_change) options_.on_health_change(status);
    }
  }
  progress_.notify_all();
}

void WriteQueue::WriteWithRetries(Lock& lock, absl::string_view frames) {
  for (milliseconds delay = kFirstRetry;; delay = std::min(2 * delay, kLongestRetry)) {
    const bool is_last_try = is_closing_ && !health_.ok();
    lock.unlock();
    const absl::Status status = segments_->Write(frames);
    lock.lock();
    SetHealth(status);
    if (status.ok()) return;

    if (is_last_try || segments_->false_starts() >= kMaxFalseStarts) {
      const size_t size =
          is_last_try ? frames.size() : PayloadOf(frames.data()).size() + kFrameOverheadBytes;
      Drop(CountFrames(frames.substr(0, size)), status).IgnoreError();
      ++faults_;
      if (is_last_try) return;
      frames.remove_prefix(size);
      segments_->ForgetFalseStarts();
    }
    work_.wait_for(lock, delay, [&] { return is_closing_; });
  }
}

}  // namespace graphtap
