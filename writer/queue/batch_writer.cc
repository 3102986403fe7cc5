#include "writer/queue/batch_writer.h"

#include "graphtap/proto/event.pb.h"
#include "proto/frame.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

constexpr absl::Duration kFirstRetryDelay = absl::Milliseconds(10);
constexpr absl::Duration kLongestRetryDelay = absl::Milliseconds(500);

// A record that is torn in this many new segments will never fit, as under a file-size limit.
constexpr int kMaxTornFirstRecords = 3;

size_t FirstFrameBytes(absl::string_view frames) {
  return PayloadOf(frames.data()).size() + kFrameOverheadBytes;
}

// Parses every frame, which is too slow for anything but a failed write.
FrameCounts CountRecords(absl::string_view frames) {
  using proto::TypedRecord;
  FrameCounts counts;
  proto::Event event;
  while (!frames.empty()) {
    if (!ParseMessage(PayloadOf(frames.data()), event)) event.Clear();
    frames.remove_prefix(FirstFrameBytes(frames));
    const TypedRecord::Kind kind = event.typed_record().kind();
    if (kind == TypedRecord::LOSS) {
      counts.reported_drops += event.typed_record().dropped();
    } else if (kind != TypedRecord::MIRROR && kind != TypedRecord::END) {
      ++counts.records;
    }
  }
  return counts;
}

}  // namespace

BatchWriter::BatchWriter(std::unique_ptr<SegmentWriter> segments, FileSystem* files,
                         std::function<void(const absl::Status&)> on_sync_failure)
    : files_(*files),
      syncer_(files,
              [this, report = std::move(on_sync_failure)](const absl::Status& status) {
                has_sync_failed_ = true;
                report(status);
              }),
      segments_(std::move(segments)) {}

void BatchWriter::Begin(absl::string_view frames, FrameCounts counts) {
  frames_ = frames;
  counts_ = counts;
  retry_delay_ = kFirstRetryDelay;
}

WriteAttempt BatchWriter::TryWrite(bool is_last_try) {
  if (has_sync_failed_.exchange(false)) segments_->OnSyncFailure();
  const absl::string_view before = frames_;
  WriteAttempt attempt{.status = segments_->Write(frames_)};
  const absl::string_view written = before.substr(0, before.size() - frames_.size());
  attempt.written = TakeCounts(written);
  if (attempt.status.ok()) return attempt;
  if (!written.empty()) {
    attempt.next = WriteAttempt::Next::kRetryNow;
    return attempt;
  }

  const bool never_fits = segments_->torn_first_records() >= kMaxTornFirstRecords;
  if (!frames_.empty() && (is_last_try || never_fits)) {
    const absl::string_view abandoned =
        is_last_try ? frames_ : frames_.substr(0, FirstFrameBytes(frames_));
    frames_.remove_prefix(abandoned.size());
    attempt.abandoned = TakeCounts(abandoned);
    segments_->ResetTornFirstRecords();
  }
  if (is_last_try) return attempt;
  attempt.next = WriteAttempt::Next::kRetryLater;
  attempt.retry_delay = retry_delay_;
  retry_delay_ = std::min(2 * retry_delay_, kLongestRetryDelay);
  return attempt;
}

// Returns the counts of frames that were just removed from `frames_`, and takes them off `counts_`.
FrameCounts BatchWriter::TakeCounts(absl::string_view removed) {
  const FrameCounts taken = frames_.empty() ? counts_ : CountRecords(removed);
  counts_.records -= taken.records;
  counts_.reported_drops -= taken.reported_drops;
  return taken;
}

absl::Status BatchWriter::Sync() {
  absl::Status status = SyncAll(files_, segments_->TakeUnsynced());
  if (!status.ok()) has_sync_failed_ = true;
  return status;
}

void BatchWriter::StartSync() { syncer_.Request(segments_->TakeUnsynced()); }

}  // namespace graphtap
