#include "writer/segments/segment_writer.h"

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

// How often, at most, the manifest sheds the entries of deleted segments. That reads all of it, so
// a run of many segments waits for a quarter as many more.
constexpr int64_t kSegmentsBetweenPrunings = 64;

// A sync after a failed assertion covers this many segments before it.
constexpr size_t kMaxUnsyncedSegments = 64;

// How often a writer looks whether its lock is in place, and an idle one whether its segment is.
// The longer it has been idle the less often it looks, as a daemon may have a thousand of them.
constexpr absl::Duration kCheckPeriod = absl::Seconds(1);
constexpr absl::Duration kLongestCheckPeriod = absl::Seconds(30);

// A new segment in a directory that `rm -r` has just emptied would make that fail.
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
  if (writer->lock_ == nullptr) {
    RETURN_IF_ERROR(CheckRunIsUnlocked(*options.files, directory));
    const absl::StatusOr<RunPosition> position = ReadRunPosition(*options.files, directory);
    if (!absl::IsNotFound(position.status())) RETURN_IF_ERROR(position.status());
    writer->GoOnFrom(position.value_or(RunPosition()));
  }
  return writer;
}

SegmentWriter::SegmentWriter(std::string directory, WriterOptions options)
    : directory_(std::move(directory)),
      options_(std::move(options)),
      budget_(options_.retention != nullptr ? options_.retention->budget_.get() : nullptr) {}

SegmentWriter::~SegmentWriter() {
  FinishSegment();
  if (budget_ != nullptr) budget_->Leave(directory_);
}

void SegmentWriter::JoinRetention(std::function<void()> recheck) {
  if (budget_ == nullptr) return;
  // Each writer that joins lowers the limit for all, and most are far below it.
  budget_->Join(directory_, [this, recheck = std::move(recheck)] {
    if (live_bytes_ > SegmentLimit()) recheck();
  });
}

uint64_t SegmentWriter::SegmentLimit() const {
  return std::min(options_.max_segment_bytes,
                  budget_ != nullptr ? budget_->SegmentLimit() : UINT64_MAX);
}

uint64_t SegmentWriter::MaxRecordBytes() const {
  return std::min(kMaxRecordBytes, budget_ != nullptr
                                       ? budget_->options().max_bytes.value_or(UINT64_MAX) / 4
                                       : UINT64_MAX);
}

// Its file may have been deleted or replaced, alone or with the run.
bool SegmentWriter::HoldsLock() const {
  return lock_ != nullptr && IdentifyLock(*options_.files, directory_) == lock_identity_;
}

// Gives up a segment that is not in place. Its `last_write` is to go to the next one.
absl::Status SegmentWriter::ReplaceSegment(absl::string_view last_write) {
  file_->TakeBack(last_write);
  const bool is_whole = file_->CompleteCopy();
  if (!is_whole && HasRecords()) {
    removals_.push_back(absl::StrCat("another program deleted, moved or changed ", name_.ToString(),
                                     ", which had steps ", tally_.min_step, " to ", tally_.max_step,
                                     " in ", tally_.records, " records and ", tally_.bytes,
                                     " bytes"));
  }
  file_.reset();
  last_step_ = last_step();
  tally_ = {};
  live_bytes_ = 0;
  absl::SleepFor(kTimeToFinishRemoving);
  // This enters in the manifest whatever now has the segment's name.
  if (HoldsLock()) RecoverRun(*options_.files, directory_).IgnoreError();
  if (++removals_in_a_row_ < kMaxRemovalsInARow) return absl::OkStatus();
  return absl::AbortedError("new segments in " + directory_ + " do not stay as they were written");
}

// Makes, locks and recovers the run.
absl::Status SegmentWriter::Claim() {
  lock_.reset();
  parents_are_synced_ = false;
  RETURN_IF_ERROR(options_.files->CreateDirectories(directory_));
  ASSIGN_OR_RETURN(std::unique_ptr<WritableFile> lock, LockRun(*options_.files, directory_));
  lock_identity_ = IdentifyLock(*options_.files, directory_).value_or(0);
  ASSIGN_OR_RETURN(const RunPosition position, RecoverRun(*options_.files, directory_));
  lock_ = std::move(lock);
  GoOnFrom(position);
  return absl::OkStatus();
}

void SegmentWriter::GoOnFrom(const RunPosition& position) {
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
    if (file_ != nullptr && !HoldsLock()) {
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
    if (!HoldsLock()) RETURN_IF_ERROR(Claim());
    // The name never goes back, even if the clock does.
    const SegmentName next{std::max(absl::ToUnixSeconds(now), name_.unix_seconds), name_.index + 1};
    auto file = LiveSegment::Create(options_.files, JoinPath(directory_, next.ToString()));
    // A failed try uses up no number, since readers take a gap for a deleted segment.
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

absl::string_view SegmentWriter::FramesThatFit(absl::string_view frames) const {
  const uint64_t limit = SegmentLimit();
  const uint64_t room = limit - std::min(limit, tally_.bytes);
  if (frames.size() <= room) return frames;
  size_t size = 0;
  while (true) {
    const size_t next = size + PayloadOf(&frames[size]).size() + kFrameOverheadBytes;
    if (next > room) return frames.substr(0, size == 0 && !HasRecords() ? next : size);
    size = next;
  }
}

// `part` is the start of `frames`.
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
  // Only a look after the write can tell that a reader will find it.
  // A copy that has taken the segment's place may have this write already, so it keeps it.
  const bool is_in_place = file_->IsInPlace();
  if (!is_in_place && !file_->CompleteCopy()) return ReplaceSegment(part.substr(0, written));
  live_bytes_ = tally_.bytes += written;

  while (written >= kFrameOverheadBytes) {
    const absl::string_view payload = PayloadOf(frames.data());
    if (payload.size() + kFrameOverheadBytes > written) break;
    tally_.Count(payload);
    written -= payload.size() + kFrameOverheadBytes;
    frames.remove_prefix(payload.size() + kFrameOverheadBytes);
  }
  const bool is_torn = written > 0;
  if (HasRecords()) removals_in_a_row_ = 0;
  false_starts_ = HasRecords() ? 0 : false_starts_ + (is_torn ? 1 : 0);
  // A segment that is whole and holds nothing is kept, or a full disk would get one for each try.
  if (!is_in_place || (!status.ok() && (is_torn || HasRecords()))) FinishSegment();
  return status;
}

Paths SegmentWriter::TakeUnsynced() {
  Paths paths;
  for (const SegmentName& name : std::exchange(unsynced_, {}))
    paths.insert(JoinPath(directory_, name.ToString()));
  if (!std::exchange(name_is_synced_, true)) paths.insert(directory_);
  // Open() may have made both the run and its logdir.
  if (!std::exchange(parents_are_synced_, true))
    paths.insert({JoinPath(directory_, ".."), JoinPath(directory_, "../..")});
  return paths;
}

void SegmentWriter::OnSyncFailure() {
  FinishSegment();
  name_is_synced_ = parents_are_synced_ = false;
}

absl::Duration SegmentWriter::TimeLeft() const {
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
  if (!file_->IsInPlace()) return ReplaceSegment("").IgnoreError();
  file_.reset();
  // The manifest is only an aid, and the next writer adds what is missing from it.
  WriteFile(*options_.files, JoinPath(directory_, kManifestName),
            EncodeManifestEntry(tally_.Finish(name_.ToString())), WriteMode::kAppend)
      .IgnoreError();
  last_step_ = last_step();
  tally_ = {};
  live_bytes_ = 0;
  if (name_.index <
      recovered_.last_segment.index + std::max(kSegmentsBetweenPrunings, recovered_.segments / 4))
    return;
  GoOnFrom(RecoverRun(*options_.files, directory_).value_or(RunPosition{name_}));
}

}  // namespace graphtap
