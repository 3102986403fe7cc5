#include "writer/segment_writer.h"

#include "base/status.h"
#include "proto/frame.h"
#include "proto/manifest.h"
#include "writer/event_encoding.h"
#include "writer/run_lock.h"

namespace graphtap {

absl::StatusOr<std::unique_ptr<SegmentWriter>> SegmentWriter::Open(const std::string& directory,
                                                                   const WriterOptions& options) {
  RETURN_IF_ERROR(options.files->CreateDirectories(directory));
  ASSIGN_OR_RETURN(std::unique_ptr<WritableFile> lock, LockRun(*options.files, directory));
  ASSIGN_OR_RETURN(const RunPosition recovered, RecoverRun(*options.files, directory));
  std::unique_ptr<SegmentWriter> writer(
      new SegmentWriter(directory, options, std::move(lock), recovered));
  RETURN_IF_ERROR(writer->StartSegment());
  return writer;
}

SegmentWriter::SegmentWriter(std::string directory, WriterOptions options,
                             std::unique_ptr<WritableFile> lock, const RunPosition& recovered)
    : directory_(std::move(directory)),
      options_(std::move(options)),
      lock_(std::move(lock)),
      recovered_(recovered),
      name_(recovered.last_segment),
      last_step_(std::max<int64_t>(recovered.next_step - 1, 0)) {}

absl::Status SegmentWriter::Write(absl::string_view& frames) {
  if (TimeLeft() <= absl::ZeroDuration()) FinishSegment();
  while (!frames.empty()) {
    RETURN_IF_ERROR(StartSegment());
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
    // The name never goes back, even if the clock does.
    name_ = {std::max(absl::ToUnixSeconds(now), name_.unix_seconds), name_.index + 1};
    ASSIGN_OR_RETURN(file_, options_.files->OpenForWriting(JoinPath(directory_, name_.ToString()),
                                                           WriteMode::kCreate));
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
  const uint64_t room =
      options_.max_segment_bytes - std::min(options_.max_segment_bytes, tally_.bytes);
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
  absl::Status status;
  size_t written = 0;
  while (status.ok() && written < part.size()) {
    const absl::StatusOr<size_t> count = file_->AppendSome(part.substr(written));
    status = count.status();
    written += count.value_or(0);
  }
  tally_.bytes += written;

  while (written >= kFrameOverheadBytes) {
    const absl::string_view payload = PayloadOf(frames.data());
    if (payload.size() + kFrameOverheadBytes > written) break;
    tally_.Count(payload);
    written -= payload.size() + kFrameOverheadBytes;
    frames.remove_prefix(payload.size() + kFrameOverheadBytes);
  }
  const bool is_torn = written > 0;
  false_starts_ = HasRecords() ? 0 : false_starts_ + (is_torn ? 1 : 0);
  // A segment that is whole and holds nothing is kept, or a full disk would get one for each try.
  if (!status.ok() && (is_torn || HasRecords())) FinishSegment();
  return status;
}

absl::Status SegmentWriter::Sync() {
  will_sync_ = false;
  absl::Status status = std::exchange(sync_status_, absl::OkStatus());
  if (file_ != nullptr) {
    const absl::Status synced = file_->Sync();
    // The kernel may have dropped the pages, and a second sync would not say so.
    if (!synced.ok()) FinishSegment();
    status.Update(synced);
  }
  RETURN_IF_ERROR(status);
  if (!name_is_synced_) RETURN_IF_ERROR(options_.files->SyncDirectory(directory_));
  name_is_synced_ = true;
  if (!parents_are_synced_) {
    // Open() may have made both the run and its logdir. A parent that we may not read, it did not.
    for (const char* const parent : {"..", "../.."}) {
      status = options_.files->SyncDirectory(JoinPath(directory_, parent));
      if (!absl::IsPermissionDenied(status)) RETURN_IF_ERROR(status);
    }
  }
  parents_are_synced_ = true;
  return absl::OkStatus();
}

absl::Duration SegmentWriter::TimeLeft() const {
  if (!HasRecords()) return absl::InfiniteDuration();
  return started_at_ + options_.max_segment_age - options_.clock->Elapsed();
}

void SegmentWriter::FinishSegment() {
  if (file_ == nullptr) return;
  if (will_sync_) sync_status_.Update(file_->Sync());
  file_.reset();
  // The manifest is only an aid, and the next writer adds what is missing from it.
  WriteFile(*options_.files, JoinPath(directory_, kManifestName),
            EncodeManifestEntry(tally_.Finish(name_.ToString())), WriteMode::kAppend)
      .IgnoreError();
  last_step_ = last_step();
  tally_ = {};
}

}  // namespace graphtap
