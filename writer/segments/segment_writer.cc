#include "writer/segments/segment_writer.h"

#include <unistd.h>

#include <random>

#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include "base/status.h"
#include "graphtap/proto/record_reader.h"
#include "proto/frame.h"
#include "proto/manifest.h"
#include "writer/event_encoding.h"
#include "writer/retention/disk_budget.h"
#include "writer/segments/run_lock.h"

namespace graphtap {
namespace {

// The entries of deleted segments are pruned from the manifest after this many new segments.
// Pruning reads the whole manifest, so a long run instead waits until it has grown by a quarter.
constexpr int64_t kSegmentsBetweenPrunings = 64;

// A sync after a failed assertion covers this many segments before it.
constexpr size_t kMaxUnsyncedSegments = 64;

// How often a writer checks that its lock is in place, and an idle one that its segment is. The
// longer a writer has been idle the less often it checks, as a daemon may have a thousand writers.
constexpr absl::Duration kCheckPeriod = absl::Seconds(1);
constexpr absl::Duration kLongestCheckPeriod = absl::Seconds(30);

// The pause before a removed segment is replaced. If `rm -r` is at work, a new file in the
// directory that it has just emptied would make it fail.
constexpr absl::Duration kTimeToFinishRemoving = absl::Milliseconds(20);

// If this many new segments vanish before their first record, the writer backs off.
constexpr int kMaxRemovalsInARow = 3;

}  // namespace

absl::StatusOr<std::unique_ptr<SegmentWriter>> SegmentWriter::Open(const std::string& directory,
                                                                   const WriterOptions& options) {
  std::unique_ptr<SegmentWriter> writer(new SegmentWriter(directory, options));
  // On a full disk the run starts all the same, and the first write tries again.
  if (absl::Status status = writer->StartSegment(); !absl::IsResourceExhausted(status))
    RETURN_IF_ERROR(status);
  if (writer->lock_ == nullptr && !writer->is_guest()) {
    if (!options.may_share_run) RETURN_IF_ERROR(CheckRunIsUnlocked(*options.files, directory));
    const absl::StatusOr<RunPosition> position = ReadRunPosition(*options.files, directory);
    if (!absl::IsNotFound(position.status())) RETURN_IF_ERROR(position.status());
    writer->ContinueFrom(position.value_or(RunPosition()));
  }
  return writer;
}

SegmentWriter::SegmentWriter(std::string directory, WriterOptions options)
    : directory_(std::move(directory)),
      options_(std::move(options)),
      budget_(options_.retention != nullptr ? options_.retention->budget_.get() : nullptr) {}

SegmentWriter::~SegmentWriter() {
  FinishSegment();
  if (budget_ != nullptr) budget_->RemoveWriter(directory_);
}

void SegmentWriter::RegisterWithRetention(std::function<void()> on_over_limit) {
  if (budget_ == nullptr) return;
  // Each new writer lowers the limit for all. Most are far below it, and need not be woken.
  budget_->AddWriter(directory_, [this, on_over_limit = std::move(on_over_limit)] {
    if (live_bytes_ > SegmentLimit()) on_over_limit();
  });
}

uint64_t SegmentWriter::SegmentLimit() const {
  if (budget_ == nullptr) return options_.max_segment_bytes;
  return std::min(options_.max_segment_bytes, budget_->SegmentLimit());
}

uint64_t SegmentWriter::MaxRecordBytes() const {
  if (budget_ == nullptr || !budget_->options().max_bytes) return kMaxRecordBytes;
  return std::min(kMaxRecordBytes, *budget_->options().max_bytes / 4);
}

// The run's own writer would take a segment that it did not write for one that a crash left.
std::string SegmentWriter::FileName(const SegmentName& name) const {
  return is_guest() ? name.ToGuestString(guest_name_) : name.ToString();
}

// The lock's file may have been deleted or replaced, alone or with the run.
bool SegmentWriter::HoldsLock() const {
  return lock_ != nullptr && IdentifyLock(*options_.files, directory_) == lock_identity_;
}

// Gives up a segment that is not in place. It undoes `last_write`, which the caller then writes to
// the next segment.
absl::Status SegmentWriter::ReplaceSegment(absl::string_view last_write) {
  file_->UndoAppend(last_write);
  const bool is_whole = file_->CompleteCopy();
  if (!is_whole && HasRecords()) {
    removals_.push_back(absl::StrCat("another program deleted, moved or changed ", FileName(name_),
                                     ", which had steps ", tally_.min_step, " to ", tally_.max_step,
                                     " in ", tally_.records, " records and ", tally_.bytes,
                                     " bytes"));
  }
  file_.reset();
  ResetTally();
  absl::SleepFor(kTimeToFinishRemoving);
  // This enters in the manifest whatever now has the segment's name.
  if (HoldsLock()) RecoverRun(*options_.files, directory_).IgnoreError();
  ++removals_in_a_row_;
  if (removals_in_a_row_ < kMaxRemovalsInARow) return absl::OkStatus();
  return absl::AbortedError("new segments in " + directory_ + " do not stay as they were written");
}

// Also creates the run's directory, if need be.
absl::Status SegmentWriter::LockAndRecoverRun() {
  lock_.reset();
  parents_are_synced_ = false;
  RETURN_IF_ERROR(options_.files->CreateDirectories(directory_));
  if (is_guest()) return absl::OkStatus();
  absl::StatusOr<std::unique_ptr<WritableFile>> lock = LockRun(*options_.files, directory_);
  if (absl::IsUnavailable(lock.status()) && options_.may_share_run) {
    // Processes in different containers can have the same id.
    guest_name_ = absl::StrFormat("guest-%d-%08x", getpid(), std::random_device()());
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(lock.status());
  lock_identity_ = IdentifyLock(*options_.files, directory_).value_or(0);
  ASSIGN_OR_RETURN(const RunPosition position, RecoverRun(*options_.files, directory_));
  lock_ = *std::move(lock);
  ContinueFrom(position);
  return absl::OkStatus();
}

void SegmentWriter::ContinueFrom(const RunPosition& position) {
  recovered_ = position;
  name_ = {std::max(name_.unix_seconds, position.last_segment.unix_seconds),
           std::max(name_.index, position.last_segment.index)};
  last_step_ = std::max(last_step_, position.next_step - 1);
}

absl::Status SegmentWriter::Write(absl::string_view& frames) {
  if (frames.empty() && file_ != nullptr && !file_->IsInPlace())
    RETURN_IF_ERROR(ReplaceSegment(""));
  const absl::Duration now = options_.clock->Elapsed();
  if (!frames.empty()) written_at_ = now;
  if (now >= next_lock_check_) {
    next_lock_check_ = now + kCheckPeriod;
    // Without the lock, retention would take the live segment for a finished one.
    if (file_ != nullptr && !is_guest() && !HoldsLock()) {
      FinishSegment();
      RETURN_IF_ERROR(StartSegment());
    }
  }
  if (TimeUntilRotation() <= absl::ZeroDuration() ||
      (HasRecords() && tally_.bytes > SegmentLimit()))
    FinishSegment();
  while (!frames.empty()) {
    RETURN_IF_ERROR(StartSegment());
    if (file_ == nullptr) continue;  // It was removed as soon as it was made.
    const absl::string_view part = FramesThatFit(frames);
    if (part.empty()) {
      FinishSegment();
    } else {
      RETURN_IF_ERROR(Append(part, frames));
    }
  }
  return absl::OkStatus();
}

// Does nothing if a segment is open and has its header.
absl::Status SegmentWriter::StartSegment() {
  const absl::Time now = options_.clock->Now();
  if (file_ == nullptr) {
    if (!HoldsLock()) RETURN_IF_ERROR(LockAndRecoverRun());
    // Names keep their order even if the clock is set back.
    const SegmentName next{std::max(absl::ToUnixSeconds(now), name_.unix_seconds), name_.index + 1};
    auto file = LiveSegment::Create(options_.files, JoinPath(directory_, FileName(next)));
    // A failed try uses up no number, because readers would read the gap as a deleted segment.
    if (file.ok() || absl::IsAlreadyExists(file.status())) name_ = next;
    ASSIGN_OR_RETURN(file_, std::move(file));
    name_is_synced_ = false;
  }
  if (tally_.records > 0) return absl::OkStatus();
  std::string header;
  EncodeHeader(ToWallTime(now), header);
  header = Frame(header);
  absl::string_view frames = header;
  return Append(header, frames);
}

// Returns the first frames that fit in the live segment. An empty segment takes at least one.
absl::string_view SegmentWriter::FramesThatFit(absl::string_view frames) const {
  const uint64_t limit = SegmentLimit();
  const uint64_t room = limit - std::min(limit, tally_.bytes);
  if (frames.size() <= room) return frames;
  size_t size = 0;
  while (true) {
    const size_t next = size + PayloadOf(&frames[size]).size() + kFrameOverheadBytes;
    if (next > room) {
      const bool needs_own_segment = size == 0 && !HasRecords();
      return frames.substr(0, needs_own_segment ? next : size);
    }
    size = next;
  }
}

// Writes `part`, the start of `frames`, and removes from `frames` those that arrived whole.
absl::Status SegmentWriter::Append(absl::string_view part, absl::string_view& frames) {
  if (!HasRecords()) started_at_ = options_.clock->Elapsed();
  if (unsynced_.empty() || unsynced_.back().index != name_.index) unsynced_.push_back(name_);
  if (unsynced_.size() > kMaxUnsyncedSegments && options_.durability != Durability::kSynced)
    unsynced_.pop_front();
  if (budget_ != nullptr) budget_->Reserve(part.size());
  size_t written = 0;
  absl::Status status = file_->Append(part, written);
  if (budget_ != nullptr) {
    budget_->Release(part.size());
    if (absl::IsResourceExhausted(status)) budget_->Trim();
  }
  // Only a check after the write can tell that a reader will find it. If a copy has replaced the
  // segment, the copy may hold this write already, so the write stays there and is not repeated.
  const bool is_in_place = file_->IsInPlace();
  if (!is_in_place && !file_->CompleteCopy()) return ReplaceSegment(part.substr(0, written));
  tally_.bytes += written;
  live_bytes_ = tally_.bytes;

  while (written >= kFrameOverheadBytes) {
    const absl::string_view payload = PayloadOf(frames.data());
    if (payload.size() + kFrameOverheadBytes > written) break;
    tally_.Count(payload);
    written -= payload.size() + kFrameOverheadBytes;
    frames.remove_prefix(payload.size() + kFrameOverheadBytes);
  }
  const bool is_torn = written > 0;
  if (HasRecords()) {
    removals_in_a_row_ = 0;
    torn_first_records_ = 0;
  } else if (is_torn) {
    ++torn_first_records_;
  }
  // A failure ends the segment, unless it is empty and not torn. Otherwise a full disk would get a
  // new file for each try.
  if (!is_in_place || (!status.ok() && (is_torn || HasRecords()))) FinishSegment();
  return status;
}

Paths SegmentWriter::TakeUnsynced() {
  Paths paths;
  for (const SegmentName& name : unsynced_) paths.insert(JoinPath(directory_, FileName(name)));
  if (!name_is_synced_) paths.insert(directory_);
  // Open() may have made both the run and its logdir.
  if (!parents_are_synced_)
    paths.insert({JoinPath(directory_, ".."), JoinPath(directory_, "../..")});
  unsynced_.clear();
  name_is_synced_ = true;
  parents_are_synced_ = true;
  return paths;
}

void SegmentWriter::OnSyncFailure() {
  FinishSegment();
  name_is_synced_ = false;
  parents_are_synced_ = false;
}

absl::Duration SegmentWriter::TimeUntilDue() const {
  if (file_ == nullptr) return absl::InfiniteDuration();
  const absl::Duration idle = options_.clock->Elapsed() - written_at_;
  return std::min(TimeUntilRotation(), std::clamp(idle, kCheckPeriod, kLongestCheckPeriod));
}

absl::Duration SegmentWriter::TimeUntilRotation() const {
  if (!HasRecords()) return absl::InfiniteDuration();
  return started_at_ + options_.max_segment_age - options_.clock->Elapsed();
}

void SegmentWriter::FinishSegment() {
  if (file_ == nullptr) return;
  if (!file_->IsInPlace()) {
    ReplaceSegment("").IgnoreError();
    return;
  }
  file_.reset();
  if (is_guest()) return ResetTally();
  // The manifest is only an aid, and the next writer adds what is missing from it.
  WriteFile(*options_.files, JoinPath(directory_, kManifestName),
            EncodeManifestEntry(tally_.Finish(FileName(name_))), WriteMode::kAppend)
      .IgnoreError();
  ResetTally();

  const int64_t segments_since_pruning = name_.index - recovered_.last_segment.index;
  if (segments_since_pruning >= std::max(kSegmentsBetweenPrunings, recovered_.segments / 4))
    ContinueFrom(RecoverRun(*options_.files, directory_).value_or(RunPosition{name_}));
}

void SegmentWriter::ResetTally() {
  last_step_ = last_step();
  tally_ = {};
  live_bytes_ = 0;
}

}  // namespace graphtap
