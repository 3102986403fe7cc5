#include "writer/write_queue.h"

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/spin.h"
#include "base/status.h"
#include "base/units.h"
#include "proto/frame.h"

namespace graphtap {
namespace {

using proto::TypedRecord;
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
constexpr milliseconds kLongestRetry(500);

// glibc maps a block this large by itself, so that only the pages in use count, and all go back to
// the kernel. A backlog that grew by steps would stay for good in the arena of each calling thread.
constexpr size_t kOwnMappingBytes = 33 * kMiB;

// A record that tears this many new segments will never fit, as under a file-size limit.
constexpr int kMaxFalseStarts = 3;

size_t FrameBytes(absl::string_view frames) {
  return PayloadOf(frames.data()).size() + kFrameOverheadBytes;
}

// It parses every frame, so it is only for when a write has failed.
Losses::Share ShareOf(absl::string_view frames) {
  Losses::Share share;
  for (proto::Event event; !frames.empty(); frames.remove_prefix(FrameBytes(frames))) {
    if (!ParseMessage(PayloadOf(frames.data()), event)) event.Clear();
    const TypedRecord::Kind kind = event.typed_record().kind();
    if (kind == TypedRecord::LOSS) {
      share.told += event.typed_record().dropped();
    } else if (kind != TypedRecord::MIRROR && kind != TypedRecord::END) {
      ++share.records;
    }
  }
  return share;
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

void WriteQueue::Frames::Reserve(size_t payload_bytes) {
  const size_t end = size + payload_bytes + kFrameOverheadBytes;
  if (end > memory.size()) memory.resize(std::max(end, size + std::min(size / 2, kBatchBytes)));
}

void WriteQueue::Frames::Add(absl::string_view payload) {
  Reserve(payload.size());
  WriteFrame(payload, &memory[size]);
  size += payload.size() + kFrameOverheadBytes;
}

WriteQueue::WriteQueue(std::unique_ptr<SegmentWriter> segments, WriterOptions options)
    : options_(std::move(options)),
      segments_(std::move(segments)),
      max_record_bytes_(segments_->MaxRecordBytes()),
      sequence_(
          std::max(segments_->recovered().last_sequence, options_.earlier_loss.last_sequence)),
      last_step_(segments_->last_step()) {
  EnqueueLosses(/*is_last=*/false);
  thread_ = std::thread(&WriteQueue::Drain, this);
}

WriteQueue::~WriteQueue() { Close().IgnoreError(); }

absl::Status WriteQueue::Push(absl::string_view payload, uint64_t values) {
  Lock lock(mutex_);
  const absl::Status room = MakeRoom(lock, payload.size(), /*is_failure=*/false);
  if (!room.ok()) return values > 0 ? Drop(room) : room;
  values > 0 ? EnqueueRecord(payload, values) : Enqueue(payload);
  return absl::OkStatus();
}

absl::Status WriteQueue::PushMessage(std::string& event, TypedRecord::Kind kind) {
  uint64_t* const failures = kind == TypedRecord::ASSERT     ? &stats_.asserts
                             : kind == TypedRecord::NUMERICS ? &stats_.numerics_failures
                             : kind == TypedRecord::ERROR    ? &stats_.errors
                                                             : nullptr;
  Lock lock(mutex_);
  if (failures != nullptr) ++*failures;
  const absl::Status room = MakeRoom(lock, event.size(), failures != nullptr);
  // A record that is dropped uses up its number, so that the gap shows.
  SetSequence(++sequence_, event);
  if (!room.ok()) return Drop(room);
  EnqueueRecord(event, 1);
  if (kind == TypedRecord::PRINT) ++stats_.prints;
  if (failures != nullptr) {
    wants_sync_ = true;
    Wake();
  }
  return absl::OkStatus();
}

void WriteQueue::NoteOverRate(absl::string_view node, int64_t step) {
  const Lock lock(mutex_);
  const absl::Duration time_left = losses_.TimeLeft();
  if (time_left <= absl::ZeroDuration() && health_.ok()) EnqueueLosses(/*is_last=*/false);
  last_step_ = std::max(last_step_, step);
  losses_.NoteOverRate(node);
  losses_.Publish(sequence_);
  if (time_left == absl::InfiniteDuration()) Wake();  // So that the writing thread sets its alarm.
}

bool WriteQueue::HasRoom(size_t payload_bytes, bool is_failure) const {
  const size_t limit = options_.queue_bytes + (is_failure ? kFailureReserveBytes : 0);
  return queued_.size + payload_bytes + kFrameOverheadBytes <= limit || queued_.size == 0;
}

absl::Status WriteQueue::MakeRoom(Lock& lock, size_t payload_bytes, bool is_failure) {
  if (payload_bytes > max_record_bytes_) {
    return InvalidArgument("a record of ", payload_bytes, " bytes is over the limit of ",
                           FormatBytes(max_record_bytes_));
  }
  if (!HasRoom(payload_bytes, is_failure)) {
    WaitForDisk(lock, [&] {
      if (HasRoom(payload_bytes, is_failure) || is_closing_) return true;
      wants_room_ = true;
      Wake();
      return false;
    });
  }
  if (is_closing_) return absl::FailedPreconditionError("the writer is closed");
  if (!HasRoom(payload_bytes, is_failure)) return health_;
  if (queued_.size + payload_bytes + kFrameOverheadBytes <= queued_.memory.size())
    return absl::OkStatus();
  return CatchShortage([&] {
    if (queued_.size >= kBatchBytes && !health_.ok()) queued_.memory.reserve(kOwnMappingBytes);
    queued_.Reserve(payload_bytes);
    return absl::OkStatus();
  });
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
  queued_.Add(payload);
  ++pushed_;
  if (is_asleep_ || queued_.size >= kBatchBytes) Wake();
}

void WriteQueue::EnqueueRecord(absl::string_view payload, uint64_t values) {
  Enqueue(payload);
  stats_.values += values;
  ++queued_.share.records;
  losses_.NoteQueued();
  if (health_.ok()) return;
  losses_.NoteLapse();
  losses_.Publish(sequence_);
}

// It needs no room, since only a disk that works makes the queue say more.
void WriteQueue::EnqueueOwn(const Message& message) {
  std::string event;
  EncodeMessage({ToWallTime(options_.clock->Now()), last_step_}, message, event);
  SetSequence(++sequence_, event);
  if (message.kind != TypedRecord::LOSS) return EnqueueRecord(event, 1);
  Enqueue(event);
  ++stats_.values;
  queued_.share.told += message.dropped;
}

void WriteQueue::EnqueueLosses(bool is_last) {
  for (const Loss& loss : losses_.TakeDue(is_last)) {
    EnqueueOwn({.kind = TypedRecord::LOSS,
                .node = loss.node,
                .text = loss.Describe(),
                .dropped = loss.records});
  }
}

void WriteQueue::Wake() {
  if (!is_urgent_.exchange(true)) work_.notify_one();
}

absl::Status WriteQueue::Drop(const absl::Status& cause) {
  if (is_closing_) return cause;
  absl::Status status = absl::DataLossError(absl::StrCat("dropping records: ", cause.message()));
  if (losses_.of_disk().records == 0) Tell(status);
  losses_.NoteDropped(cause.message());
  losses_.Publish(sequence_);
  last_fault_ = cause;
  Wake();
  return absl::IsInvalidArgument(cause) ? cause : status;
}

void WriteQueue::SetHealth(const absl::Status& health) {
  if (!health.ok()) losses_.NoteLapse();
  losses_.Publish(sequence_);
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
  EnqueueLosses(/*is_last=*/true);
  work_.notify_one();
  progress_.notify_all();
  lock.unlock();
  thread_.join();
  lock.lock();
  const Loss& loss = losses_.of_disk();
  return loss.records == 0 ? absl::OkStatus() : absl::DataLossError(loss.Describe());
}

WriterStats WriteQueue::stats() const {
  const Lock lock(mutex_);
  WriterStats stats = stats_;
  stats.dropped_records = losses_.dropped();
  stats.health = health_;
  return stats;
}

void WriteQueue::Drain() {
  BlockSignalsOnThisThread();
  Syncer syncer(options_.files, [this](const absl::Status& status) {
    const Lock lock(mutex_);
    has_sync_failed_ = true;
    Tell(status);
  });
  segments_->JoinRetention([this] {
    const Lock lock(mutex_);
    Wake();
  });
  Lock lock(mutex_);
  for (bool was_busy = false; !is_closing_ || queued_.size > 0;) {
    WaitForWork(lock, was_busy);
    was_busy = queued_.size > 0;
    if (was_busy || !is_closing_) WriteBatch(lock, syncer);
    last_step_ = std::max(last_step_, segments_->last_step());
    for (const std::string& text : segments_->TakeRemovals()) {
      Tell(absl::DataLossError(text));
      EnqueueOwn({.kind = TypedRecord::NOTE, .stream = "segment_removed", .text = text});
    }
    if (health_.ok()) EnqueueLosses(is_closing_);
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
    work_.wait_for(lock, ToWait(std::min(segments_->TimeLeft(), losses_.TimeLeft())), is_called);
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

  WriteWithRetries(lock);
  if (options_.durability == Durability::kSynced && batch_.size > 0) {
    Sync(lock);
    expected_waiters_ = waiters + new_waiters_;
  } else if (wants_sync) {
    lock.unlock();
    syncer.Request(segments_->TakeUnsynced());
    lock.lock();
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

void WriteQueue::WriteWithRetries(Lock& lock) {
  absl::string_view frames = batch_.view();
  Losses::Share rest = std::exchange(batch_.share, {});
  const auto take_share = [&](absl::string_view part) {
    const Losses::Share share = frames.empty() ? rest : ShareOf(part);
    rest = {rest.records - share.records, rest.told - share.told};
    return share;
  };
  for (milliseconds delay = kFirstRetry;;) {
    const bool is_last_try = is_closing_ && !health_.ok();
    const bool has_sync_failed = std::exchange(has_sync_failed_, false);
    const absl::string_view before = frames;
    lock.unlock();
    if (has_sync_failed) segments_->OnSyncFailure();
    const absl::Status status = segments_->Write(frames);
    lock.lock();
    losses_.NoteWritten(take_share(before.substr(0, before.size() - frames.size())));
    SetHealth(status);
    if (status.ok()) return;
    if (frames.size() < before.size()) continue;  // The next segment may well take more.

    if (!frames.empty() && (is_last_try || segments_->false_starts() >= kMaxFalseStarts)) {
      const absl::string_view hopeless =
          is_last_try ? frames : frames.substr(0, FrameBytes(frames));
      frames.remove_prefix(hopeless.size());
      Abandon(take_share(hopeless), status);
      segments_->ForgetFalseStarts();
    }
    if (is_last_try) return;
    work_.wait_for(lock, delay, [&] { return is_closing_; });
    delay = std::min(2 * delay, kLongestRetry);
  }
}

void WriteQueue::Abandon(Losses::Share share, const absl::Status& cause) {
  ++faults_;
  last_fault_ = cause;
  if (losses_.of_disk().records == 0 && share.records > 0)
    Tell(absl::DataLossError(absl::StrCat("dropping records: ", cause.message())));
  losses_.NoteAbandoned(share, cause.message());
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

}  // namespace graphtap
