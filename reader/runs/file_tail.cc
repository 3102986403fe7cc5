#include "reader/runs/file_tail.h"

#include "base/status.h"
#include "proto/archive.h"

namespace graphtap {
namespace {

// A file this old is at rest, even if its server's clock is somewhat off. For as long, a tail that
// is no record is read again: NFS fills in zeros without a change of size or time.
constexpr absl::Duration kRestingAge = absl::Minutes(5);
constexpr absl::Duration kPausePerByte = absl::Microseconds(1);

}  // namespace

FileTail::FileTail(const proto::Cursor::File& saved)
    : offset_(saved.offset()),
      history_(saved),
      info_{saved.size(), absl::FromUnixNanos(saved.modified_unix_nanos()), saved.identity()},
      has_info_(true),
      is_cut_short_(saved.is_cut_short()),
      truncated_bytes_(saved.truncated_bytes()),
      change_was_reported_(saved.change_was_reported()) {
  if (saved.has_finalized_bytes()) finalized_bytes_ = saved.finalized_bytes();
}

void FileTail::Save(proto::Cursor::File& saved) const {
  saved.set_offset(offset_);
  history_.Save(saved);
  saved.set_is_cut_short(is_cut_short_);
  saved.set_truncated_bytes(truncated_bytes_);
  saved.set_identity(info_.identity);
  saved.set_size(info_.size);
  saved.set_modified_unix_nanos(absl::ToUnixNanos(info_.modified));
  if (finalized_bytes_) saved.set_finalized_bytes(*finalized_bytes_);
  saved.set_change_was_reported(change_was_reported_);
}

absl::Status FileTail::Visit(const std::string& path, const ReadOptions& options, Batch& batch) {
  ASSIGN_OR_RETURN(const FileInfo now, StatSegment(*options.files, path));
  CheckFinalizedSize(now, batch);
  if (!MayHaveNews(now, options)) {
    ShrinkHistoryAtRest(options);
    return absl::OkStatus();
  }

  ASSIGN_OR_RETURN(std::unique_ptr<RecordFile> file, RecordFile::Open(path, *options.files));
  if (file->info() != info_) {
    RETURN_IF_ERROR(CheckHistory(*file, batch));
    // Damage at the end may have been mended, or have ended in the first bytes of a record.
    if (offset_ > history_.end())
      settled_bytes_ = reported_until_ = std::exchange(offset_, history_.end());
    changed_at_ = options.clock->Elapsed();
  }
  info_ = file->info();
  has_info_ = true;
  is_caught_up_ = is_cut_short_;
  if (is_cut_short_) {
    truncated_bytes_ = 0;
    doubt_.reset();
    return absl::OkStatus();
  }
  must_seek_ = true;
  file_ = std::move(file);
  return absl::OkStatus();
}

bool FileTail::MayHaveNews(const FileInfo& info, const ReadOptions& options) const {
  if (info != info_ || doubt_) return true;
  if (!is_caught_up_) return true;
  return truncated_bytes_ > 0 && options.clock->Elapsed() >= next_look_ &&
         absl::AbsDuration(options.clock->Now() - info.modified) < kRestingAge;
}

// Once for each file: with two writers in a run, every append would be such a change.
void FileTail::CheckFinalizedSize(const FileInfo& info, Batch& batch) {
  if (!finalized_bytes_ || info.size == *finalized_bytes_ ||
      std::exchange(change_was_reported_, true))
    return;
  const auto [low, high] = std::minmax(info.size, *finalized_bytes_);
  batch.notices.push_back(
      {Notice::Type::kChanged, batch.file, low, high - low,
       absl::StrCat("was finalized at ", *finalized_bytes_, " bytes, and now has ", info.size)});
}

absl::Status FileTail::CheckHistory(RecordFile& file, Batch& batch) {
  using enum ReadHistory::Comparison::Verdict;
  if (offset_ == 0) return absl::OkStatus();
  const FileInfo& now = file.info();
  // Bytes after the last record may also have been filled in where they were.
  const bool may_have_grown =
      now.size > info_.size || (now.size == info_.size && now.size > history_.end());
  if (now.identity == info_.identity && may_have_grown && !is_cut_short_) {
    ASSIGN_OR_RETURN(const bool has_only_grown, history_.LastRecordIsThere(file));
    if (has_only_grown) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(ReadHistory::Comparison found, history_.Compare(file));
  const uint64_t end = found.common.end();
  const bool was_cut_short = std::exchange(is_cut_short_, found.verdict == kHoldsAStart);
  if (found.verdict != kHoldsAll && !was_cut_short) {
    batch.notices.push_back(
        {Notice::Type::kReplaced, batch.file, end, offset_ - std::min(offset_, end),
         absl::StrCat("was cut short or replaced; it differs from offset ", end, " on")});
  }
  // The history is kept, in case the rest comes back.
  if (is_cut_short_) return absl::OkStatus();
  history_ = std::move(found.common);
  if (found.verdict == kDiffers) {
    offset_ = end;
    settled_bytes_ = reported_until_ = 0;
    doubt_.reset();
  }
  return absl::OkStatus();
}

OnDoubt FileTail::ChoosePatience(const ReadOptions& options) {
  if (!options.follow) return OnDoubt::kDecide;
  const absl::Duration now = options.clock->Elapsed();
  if (doubt_ && now - doubt_->since >= options.patience) settled_bytes_ = doubt_->size;
  if (now - changed_at_ >= options.patience ||
      options.clock->Now() - info_.modified > kRestingAge) {
    // The file may have grown since this visit began, and those bytes have had no time.
    const absl::StatusOr<FileInfo> current = file_->contents().Stat();
    if (current.ok() && current->modified == info_.modified) return OnDoubt::kDecide;
  }
  return offset_ < settled_bytes_ ? OnDoubt::kSkipDamage : OnDoubt::kWait;
}

absl::Status FileTail::Read(const ReadOptions& options, size_t batch_bytes, Batch& batch) {
  if (std::exchange(must_seek_, false)) file_->Seek(offset_, batch_bytes);
  RecordBatch& records = batch.records;
  if (absl::Status status = file_->Read(records, ChoosePatience(options)); !status.ok()) {
    records.records.clear();
    file_.reset();
    return status;
  }
  history_.Add(records.records);
  if (records.damage && records.damage->offset < reported_until_) {
    const uint64_t end = records.damage->offset + records.damage->length;
    records.damage = {reported_until_, end - reported_until_};
    if (end <= reported_until_) records.damage.reset();
  }
  if (file_->offset() != offset_) doubt_.reset();
  offset_ = file_->offset();

  // A writer that is faster than we are must not keep us from the other files.
  if (!records.end && (file_->is_compressed() || offset_ < info_.size)) return absl::OkStatus();
  is_caught_up_ = true;
  truncated_bytes_ = records.end ? records.end->truncated_bytes : 0;
  // Searching a long tail again costs time, so it is done that much less often.
  next_look_ = options.clock->Elapsed() + kPausePerByte * static_cast<int64_t>(truncated_bytes_);
  if (!records.end || !records.end->in_doubt) {
    doubt_.reset();
  } else if (!doubt_) {
    doubt_ = {options.clock->Elapsed(), offset_ + truncated_bytes_};
  }
  ShrinkHistoryAtRest(options);
  file_.reset();
  return absl::OkStatus();
}

void FileTail::ShrinkHistoryAtRest(const ReadOptions& options) {
  if (!options.follow || (is_finalized() && options.clock->Now() - info_.modified > kRestingAge))
    history_.Shrink();
}

void FileTail::Pause() {
  if (file_ != nullptr && !file_->is_compressed()) file_.reset();
}

void FileTail::SkipAll(const FileInfo& info) {
  offset_ = info.size;
  history_ = ReadHistory(info.size);
  info_ = info;
  has_info_ = is_caught_up_ = true;
}

void FileTail::AdoptIfRenamed(const FileTail& gone, const std::string& path, FileSystem& files) {
  const auto file = RecordFile::Open(path, files);
  if (!file.ok() || (*file)->info().identity != gone.identity()) return;
  // A new file often gets the inode of one that was just deleted.
  auto found = gone.history_.Compare(**file);
  if (!found.ok() || found->verdict != ReadHistory::Comparison::Verdict::kHoldsAll ||
      found->common.records() == 0)
    return;
  history_ = std::move(found->common);
  offset_ = history_.end();
  info_ = (*file)->info();
  has_info_ = true;
}

void FileTail::AdoptIfCopied(const FileTail& original, const std::string& path, FileSystem& files) {
  using enum ReadHistory::Comparison::Verdict;
  const auto file = RecordFile::Open(path, files);
  if (!file.ok() || original.history_.records() == 0) return;
  const auto found = original.history_.Compare(**file);
  if (!found.ok() || found->verdict == kDiffers) return;
  is_cut_short_ = found->verdict == kHoldsAStart;
  history_ = original.history_;
  offset_ = history_.end();
  info_ = (*file)->info();
  has_info_ = true;
}

void FileTail::Finalize(uint64_t bytes) { finalized_bytes_ = bytes; }

uint64_t FileTail::UnreadBytes() const {
  const uint64_t size = std::max(finalized_bytes_.value_or(0), is_caught_up_ ? 0 : info_.size);
  return size - std::min(size, offset_ + truncated_bytes_);
}

}  // namespace graphtap
