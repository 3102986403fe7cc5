#include "writer/write_queue.h"

#include "base/background_thread.h"
#include "base/spin.h"
#include "base/status.h"
#include "base/units.h"
#include "proto/frame.h"
#include "writer/event_encoding.h"

namespace graphtap {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// How long records wait for company. Both leave slack for the 100 ms and 2 ms that are promised.
constexpr milliseconds kBufferedLinger(50);
constexpr microseconds kWrittenLinger(1000);

// When steps come back to back, putting two threads to sleep for each costs more than its write.
constexpr microseconds kBriskTurn(100);

constexpr size_t kBatchBytes = 256 * kKiB;
constexpr size_t kFailureReserveBytes = kMiB;
constexpr milliseconds kFirstRetry(10);
constexpr milliseconds kLongestRetry(1000);

// glibc maps a block this large by itself, so that only the pages in use count, and all go back to
// the kernel. A backlog that grew by steps would stay for good in the arena of each calling thread.
constexpr size_t kOwnMappingBytes = 33 * kMiB;

// A record that tears this many new segments will never fit, as under a file-size limit.
constexpr int kMaxFalseStarts = 3;

size_t FrameBytes(absl::string_view frames) {
  return PayloadOf(frames.data()).size() + kFrameOverheadBytes;
}

std::chrono::nanoseconds ToWait(absl::Duration duration) {
  return absl::ToChronoNanoseconds(std::min(duration, absl::Hours(24 * 365)));  // Cannot overflow.
}

void SpinUnlocked(std::unique_lock<std::mutex>& lock, const auto& is_ready) {
  lock.unlock();
  SpinUntil(kBriskTurn, is_ready);
  lock.lock();
}

}  // namespace

void WriteQueue::Frames::Add(absl::string_view payload) {
  const size_t end = size + payload.size() + kFrameOverheadBytes;
  if (end > memory.size()) memory.resize(std::max(end, size + std::min(size / 2, kBatchBytes)));
  WriteFrame(payload, &memory[size]);
  size = end;
}

WriteQueue::WriteQueue(std::unique_ptr<SegmentWriter> segments, WriterOptions options)
    : options_(std::move(options)),
      segments_(std::move(segments)),
      max_record_bytes_(segments_->MaxRecordBytes()),
      sequence_(segments_->recovered().last_sequence) {
  segments_->JoinRetention([this] {
    const Lock lock(mutex_);
    Wake();
  });
  thread_ = std::thread(&WriteQueue::Drain, this);
}

WriteQueue::~WriteQueue() { Close().IgnoreError(); }

absl::Status WriteQueue::Push(absl::string_view payload, Rank rank) {
  Lock lock(mutex_);
  if (!HasRoom(payload.size(), rank)) RETURN_IF_ERROR(WaitForRoom(lock, payload.size(), rank));
  Enqueue(payload);
  return absl::OkStatus();
}

absl::Status WriteQueue::PushMessage(std::string& event, Rank rank) {
  Lock lock(mutex_);
  const absl::Status room =
      HasRoom(event.size(), rank) ? absl::OkStatus() : WaitForRoom(lock, event.size(), rank);
  // A record that is dropped uses up its number, so that the gap shows.
  if (room.ok() || rank != Rank::kRepeatable) SetSequence(++sequence_, event);
  RETURN_IF_ERROR(room);
  Enqueue(event);
  if (rank == Rank::kFailure) {
    wants_sync_ = true;
    Wake();
  }
  return absl::OkStatus();
}

bool WriteQueue::HasRoom(size_t payload_bytes, Rank rank) const {
  const size_t limit = options_.queue_bytes + (rank == Rank::kFailure ? kFailureReserveBytes : 0);
  return !is_closing_ && payload_bytes <= max_record_bytes_ &&
         (queued_.size + payload_bytes + kFrameOverheadBytes <= limit || queued_.size == 0);
}

absl::Status WriteQueue::WaitForRoom(Lock& lock, size_t payload_bytes, Rank rank) {
  if (payload_bytes > max_record_bytes_) {
    absl::Status refusal =
        InvalidArgument("a record of ", payload_bytes, " bytes is over the limit of ",
                        FormatBytes(max_record_bytes_));
    Drop(1, refusal).IgnoreError();
    return refusal;
  }
  WaitForDisk(lock, [&] {
    if (HasRoom(payload_bytes, rank) || is_closing_) return true;
    wants_room_ = true;
    Wake();
    return false;
  });
  if (is_closing_) return absl::FailedPreconditionError("the writer is closed");
  if (HasRoom(payload_bytes, rank)) return absl::OkStatus();
  return rank == Rank::kRepeatable ? health_ : Drop(1, health_);
}

// Once the disk is known to be in trouble nobody waits, so a step meets the timeout only once.
void WriteQueue::WaitForDisk(Lock& lock, const auto& is_done) {
  if (!progress_.wait_for(lock, ToWait(options_.write_timeout),
                          [&] { return is_done() || !health_.ok(); })) {
    SetHealth(absl::DeadlineExceededError(absl::StrCat("the disk took longer than write_timeout (",
                                                       absl::FormatDuration(options_.write_timeout),
                                                       ")")));
  }
}

void WriteQueue::Enqueue(absl::string_view payload) {
  if (queued_.size >= kBatchBytes && !health_.ok()) queued_.memory.reserve(kOwnMappingBytes);
  queued_.Add(payload);
  ++pushed_;
  if (is_asleep_ || queued_.size >= kBatchBytes) Wake();
}

void WriteQueue::Wake() {
  if (!is_urgent_.exchange(true)) work_.notify_one();
}

absl::Status WriteQueue::Drop(uint64_t records, const absl::Status& cause) {
  absl::Status status = absl::DataLossError(absl::StrCat("dropping records: ", cause.message()));
  if (loss_.records == 0) Tell(status);
  loss_.Add(records, options_.clock->Now());
  stats_.dropped_records += records;
  last_fault_ = cause;
  Wake();
  return status;
}

void WriteQueue::SetHealth(const absl::Status& health) {
  if (std::exchange(health_, health).code() == health.code()) return;
  progress_.notify_all();
  Tell(health);
}

void WriteQueue::Tell(const absl::Status& status) const {
  if (options_.on_health_change) options_.on_health_change(status);
}

absl::Status WriteQueue::Await(uint64_t faults_before) {
  Lock lock(mutex_);
  const uint64_t ticket = pushed_;
  if (queued_.size > 0) {
    ++new_waiters_;
    is_urgent_ = true;
    if (new_waiters_ == 1 || new_waiters_ == expected_waiters_) {
      lock.unlock();  // Or the writing thread would wake only to wait for it.
      work_.notify_one();
      lock.lock();
    }
  }
  const auto is_done = [&] { return acknowledged_ >= ticket; };
  if (has_brisk_caller_) SpinUnlocked(lock, is_done);
  WaitForDisk(lock, is_done);
  if (acknowledged_ >= ticket && faults_ == faults_before) return absl::OkStatus();
  ++stats_.lapses;
  return acknowledged_ >= ticket ? last_fault_ : health_;
}

absl::Status WriteQueue::Close() {
  Lock lock(mutex_);
  if (std::exchange(is_closing_, true)) return absl::OkStatus();
  work_.notify_one();
  progress_.notify_all();
  lock.unlock();
  thread_.join();
  lock.lock();
  return loss_.records == 0 ? absl::OkStatus()
                            : absl::DataLossError(loss_.Describe(last_fault_.message()));
}

WriterStats WriteQueue::stats() const {
  const Lock lock(mutex_);
  return {stats_.dropped_records, stats_.lapses, health_};
}

void WriteQueue::Drain() {
  BlockSignalsOnThisThread();
  Syncer syncer(options_.files, [this](const absl::Status& status) {
    const Lock lock(mutex_);
    has_sync_failed_ = true;
    Tell(status);
  });
  Lock lock(mutex_);
  for (bool was_busy = false; !is_closing_ || queued_.size > 0;) {
    WaitForWork(lock, was_busy);
    was_busy = queued_.size > 0;
    if (was_busy || !is_closing_) WriteBatch(lock, syncer);
    if (loss_.records > 0 && health_.ok()) EnqueueLoss();
  }
  lock.unlock();
  segments_.reset();
}

// While records keep coming it looks again by itself, which spares their writers a system call.
void WriteQueue::WaitForWork(Lock& lock, bool was_busy) {
  const auto is_called = [&] { return is_urgent_ || is_closing_; };
  const auto start = std::chrono::steady_clock::now();
  if (has_brisk_caller_) SpinUnlocked(lock, [&] { return is_urgent_.load(); });
  if (was_busy || queued_.size > 0) {
    work_.wait_for(lock,
                   options_.durability == Durability::kBuffered ? kBufferedLinger : kWrittenLinger,
                   is_called);
  } else {
    is_asleep_ = true;
    work_.wait_for(lock, ToWait(segments_->TimeLeft()), is_called);
    is_asleep_ = false;
  }
  has_brisk_caller_ = options_.durability == Durability::kWritten && new_waiters_ > 0 &&
                      std::chrono::steady_clock::now() - start < 2 * kBriskTurn;
  // Group commit. Callers that the last sync released are about to come back, and without this
  // the first of them would get a sync to itself.
  if (was_busy && new_waiters_ > 0 && new_waiters_ < expected_waiters_) {
    work_.wait_for(lock,
                   std::min<std::chrono::nanoseconds>(ToWait(last_sync_time_), kWrittenLinger),
                   [&] { return new_waiters_ >= expected_waiters_; });
  }
  is_urgent_ = false;
}

void WriteQueue::WriteBatch(Lock& lock, Syncer& syncer) {
  std::swap(batch_, queued_);
  const uint64_t end = pushed_;
  const size_t waiters = std::exchange(new_waiters_, 0);
  const bool wants_sync = std::exchange(wants_sync_, false);
  if (std::exchange(wants_room_, false)) progress_.notify_all();

  WriteWithRetries(lock, batch_.view());
  if (options_.durability == Durability::kSynced && batch_.size > 0) {
    Sync(lock);
    expected_waiters_ = waiters + new_waiters_;
  } else if (wants_sync) {
    syncer.Request(segments_->TakeUnsynced());
  }
  acknowledged_ = end;
  // The memory that a burst took is given back once it is over.
  if (batch_.memory.size() > 2 * std::max(batch_.size, kBatchBytes) ||
      batch_.size > options_.queue_bytes)
    batch_ = {};
  batch_.size = 0;
  lock.unlock();  // Or those who wake would at once wait for it.
  progress_.notify_all();
  lock.lock();
}

void WriteQueue::WriteWithRetries(Lock& lock, absl::string_view frames) {
  for (milliseconds delay = kFirstRetry;;) {
    const bool is_last_try = is_closing_ && !health_.ok();
    const bool has_sync_failed = std::exchange(has_sync_failed_, false);
    const size_t bytes_before = frames.size();
    lock.unlock();
    if (has_sync_failed) segments_->OnSyncFailure();
    const absl::Status status = segments_->Write(frames);
    lock.lock();
    SetHealth(status);
    if (status.ok()) return;
    if (frames.size() < bytes_before) continue;  // The next segment may well take more.

    if (is_last_try || segments_->false_starts() >= kMaxFalseStarts) {
      const size_t size = is_last_try ? frames.size() : FrameBytes(frames);
      Abandon(frames.substr(0, size), status);
      if (is_last_try) return;
      frames.remove_prefix(size);
      segments_->ForgetFalseStarts();
    }
    work_.wait_for(lock, delay, [&] { return is_closing_; });
    delay = std::min(2 * delay, kLongestRetry);
  }
}

void WriteQueue::Abandon(absl::string_view frames, const absl::Status& cause) {
  using proto::TypedRecord;
  ++faults_;
  last_fault_ = cause;
  for (proto::Event event; !frames.empty(); frames.remove_prefix(FrameBytes(frames))) {
    if (!ParseMessage(PayloadOf(frames.data()), event)) event.Clear();
    const TypedRecord::Kind kind = event.typed_record().kind();
    if (kind == TypedRecord::LOSS) {
      // What it tells of is counted already, and must be told again.
      loss_.Add(event.typed_record().dropped(), options_.clock->Now());
    } else if (kind != TypedRecord::MIRROR && kind != TypedRecord::END) {
      Drop(1, cause).IgnoreError();
    }
  }
}

void WriteQueue::Sync(Lock& lock) {
  lock.unlock();
  const absl::Duration start = SystemClock().Elapsed();
  const absl::Status status = SyncAll(*options_.files, segments_->TakeUnsynced());
  last_sync_time_ = SystemClock().Elapsed() - start;
  lock.lock();
  // It no longer stalls. A failure is for this batch's callers alone.
  if (absl::IsDeadlineExceeded(health_)) SetHealth(absl::OkStatus());
  if (status.ok()) return;
  has_sync_failed_ = true;
  ++faults_;
  last_fault_ = status;
  Tell(status);
}

void WriteQueue::EnqueueLoss() {
  const Loss loss = std::exchange(loss_, {});
  const std::string text = loss.Describe(last_fault_.message());
  std::string event;
  EncodeMessage({ToWallTime(options_.clock->Now()), segments_->last_step()},
                {.kind = proto::TypedRecord::LOSS, .text = text, .dropped = loss.records}, event);
  SetSequence(++sequence_, event);
  Enqueue(event);
}

}  // namespace graphtap
