#include "reader/runs/file_tail.h"

#include "base/status.h"
#include "proto/archive.h"

namespace graphtap {
namespace {

// A file this old is taken to be idle, even if its server's clock is somewhat off.
constexpr absl::Duration kIdleAge = absl::Minutes(5);

// Searching truncated bytes for a record takes time, so the more there are the less often it is
// done.
constexpr absl::Duration kPausePerTruncatedByte = absl::Microseconds(1);

}  // namespace

FileTail::FileTail(const proto::Cursor::File& saved)
    : state_(saved.is_cut_short() ? State::kCutShort : State::kBehind),
      offset_(saved.offset()),
      truncated_bytes_(saved.truncated_bytes()),
      history_(saved),
      info_{saved.size(), absl::FromUnixNanos(saved.modified_unix_nanos()), saved.identity()},
      final_size_(saved) {}

void FileTail::Save(proto::Cursor::File& saved) const {
  saved.set_offset(offset_);
  saved.set_is_cut_short(state_ == State::kCutShort);
  saved.set_truncated_bytes(truncated_bytes_);
  saved.set_identity(info_.identity);
  saved.set_size(info_.size);
  saved.set_modified_unix_nanos(absl::ToUnixNanos(info_.modified));
  history_.Save(saved);
  final_size_.Save(saved);
}

absl::Status FileTail::Visit(const std::string& path, const ReadOptions& options,
                             size_t batch_bytes, Batch& batch) {
  ASSIGN_OR_RETURN(const FileInfo now, StatSegment(*options.files, path));
  final_size_.Check(now.size, batch);
  if (!NeedsVisit(now, options)) {
    ShrinkHistoryIfIdle(options);
    return absl::OkStatus();
  }

  ASSIGN_OR_RETURN(std::unique_ptr<RecordFile> file, RecordFile::Open(path, *options.files));
  bool is_cut_short = state_ == State::kCutShort;
  if (file->info() != info_) {
    shortcut_.reset();
    ASSIGN_OR_RETURN(const ReadHistory::Match match, CheckHistory(*file, batch));
    is_cut_short = match == ReadHistory::Match::kPrefix;
    // Damage at the end is read again. It may have been repaired, or have ended in the first bytes
    // of a record that is whole now.
    if (offset_ > history_.end()) {
      damage_.MarkReported(offset_);
      offset_ = history_.end();
    }
    info_ = file->info();
    changed_at_ = options.clock->Elapsed();
  }
  if (is_cut_short) {
    state_ = State::kCutShort;
    truncated_bytes_ = 0;
    damage_.StopWaiting();
    return absl::OkStatus();
  }
  if (shortcut_ != nullptr) shortcut_->batch_bytes = batch_bytes;
  file->Seek(offset_, batch_bytes);
  file_ = std::move(file);
  state_ = State::kReading;
  return absl::OkStatus();
}

bool FileTail::NeedsVisit(const FileInfo& info, const ReadOptions& options) const {
  if (state_ == State::kUnseen || state_ == State::kBehind) return true;
  if (info != info_ || damage_.is_waiting()) return true;
  // Truncated bytes are read again until the file is idle, because NFS can replace zeros with data
  // without a change of size or time.
  return truncated_bytes_ > 0 && options.clock->Elapsed() >= reread_at_ &&
         absl::AbsDuration(options.clock->Now() - info.modified) < kIdleAge;
}

// Finds out whether a file that has changed still holds what was read. If it holds something else,
// this moves the position back to where the two differ.
absl::StatusOr<ReadHistory::Match> FileTail::CheckHistory(RecordFile& file, Batch& batch) {
  using enum ReadHistory::Match;
  if (offset_ == 0) return kAll;
  const bool was_cut_short = state_ == State::kCutShort;
  const FileInfo& now = file.info();
  // Bytes after the last record may also have been filled in where they were.
  const bool may_have_grown =
      now.size > info_.size || (now.size == info_.size && now.size > history_.end());
  if (now.identity == info_.identity && may_have_grown && !was_cut_short) {
    ASSIGN_OR_RETURN(const bool has_only_grown, history_.LastRecordIsThere(file));
    if (has_only_grown) return kAll;
  }

  ASSIGN_OR_RETURN(ReadHistory::Comparison found, history_.Compare(file));
  const uint64_t end = found.common.end();
  if (found.match != kAll && !was_cut_short) {
    batch.notices.push_back(
        {Notice::Type::kReplaced, batch.file, end, offset_ - std::min(offset_, end),
         absl::StrCat("was cut short or replaced; it differs from offset ", end, " on")});
  }
  if (found.match != kPrefix) history_ = std::move(found.common);
  if (found.match == kDiffers) {
    offset_ = end;
    damage_ = DamageTracker();
  }
  return found.match;
}

absl::Status FileTail::Read(const ReadOptions& options, Batch& batch) {
  RecordBatch& records = batch.records;
  if (absl::Status status = file_->Read(records, ChooseOnDoubt(options)); !status.ok()) {
    records.records.clear();
    Close(State::kBehind);
    return status;
  }
  history_.Add(records.records);
  damage_.DropReported(records.damage);
  if (file_->offset() != offset_) damage_.StopWaiting();
  offset_ = file_->offset();
  // Bad bytes that stopped this read must not be jumped over.
  if (shortcut_ != nullptr && records.end.value_or(EndOfData()).truncated_bytes == 0) {
    const size_t batch_bytes = shortcut_->batch_bytes;
    FollowShortcut();
    if (offset_ != file_->offset()) file_->Seek(offset_, batch_bytes);
  }

  // The visit stops at the size that it began with, or a writer that is faster than the reader
  // would keep it from the other files.
  const bool has_reached_size = !file_->is_compressed() && offset_ >= info_.size;
  if (records.end || has_reached_size) FinishVisit(records.end.value_or(EndOfData()), options);
  return absl::OkStatus();
}

// Decides what the next read does if it meets bad bytes.
OnDoubt FileTail::ChooseOnDoubt(const ReadOptions& options) {
  if (!options.follow) return OnDoubt::kDecide;
  const absl::Duration now = options.clock->Elapsed();
  damage_.Expire(now, options.patience);
  if (now - changed_at_ >= options.patience || options.clock->Now() - info_.modified > kIdleAge) {
    // The file may have grown since this visit began, and the new bytes must be waited for.
    const absl::StatusOr<FileInfo> current = file_->contents().Stat();
    if (current.ok() && current->modified == info_.modified) return OnDoubt::kDecide;
  }
  return damage_.MaySkip(offset_) ? OnDoubt::kSkipDamage : OnDoubt::kWait;
}

void FileTail::FinishVisit(const EndOfData& end, const ReadOptions& options) {
  const absl::Duration now = options.clock->Elapsed();
  truncated_bytes_ = end.truncated_bytes;
  reread_at_ = now + kPausePerTruncatedByte * static_cast<int64_t>(truncated_bytes_);
  if (end.in_doubt) {
    damage_.StartWaiting(offset_ + truncated_bytes_, now);
  } else {
    damage_.StopWaiting();
  }
  ShrinkHistoryIfIdle(options);
  Close(State::kCaughtUp);
}

void FileTail::Pause() {
  if (is_visiting() && !file_->is_compressed()) Close(State::kBehind);
}

void FileTail::Close(State next) {
  file_.reset();
  state_ = next;
}

// A log can have a million files, so only those that may still change keep a detailed history.
void FileTail::ShrinkHistoryIfIdle(const ReadOptions& options) {
  if (!options.follow || (is_finalized() && options.clock->Now() - info_.modified > kIdleAge))
    history_.Shrink();
}

void FileTail::SkipAll(const FileInfo& info) {
  Adopt(ReadHistory(info.size), info, State::kCaughtUp);
}

void FileTail::ReadOnly(std::vector<ByteRange> ranges, ReadHistory whole, const FileInfo& info) {
  std::ranges::reverse(ranges);
  shortcut_ = std::make_unique<Shortcut>(Shortcut{std::move(ranges), std::move(whole)});
  info_ = info;
  FollowShortcut();
  state_ = offset_ < info.size ? State::kBehind : State::kCaughtUp;
}

// Moves the position on to the next range, or past the last record once no range is left.
void FileTail::FollowShortcut() {
  std::vector<ByteRange>& ranges = shortcut_->ranges;
  while (!ranges.empty() && offset_ >= ranges.back().end) ranges.pop_back();
  if (ranges.empty()) {
    if (offset_ <= shortcut_->whole.end()) {
      history_ = std::move(shortcut_->whole);
      offset_ = history_.end();
    }
    shortcut_.reset();
  } else if (offset_ < ranges.back().begin) {
    offset_ = ranges.back().begin;
    history_ = ReadHistory(offset_);
  }
}

void FileTail::AdoptIfRenamed(const FileTail& gone, const std::string& path, FileSystem& files) {
  const auto file = RecordFile::Open(path, files);
  if (!file.ok() || (*file)->info().identity != gone.identity()) return;
  // A new file often gets the inode of one that was just deleted, so the records must match too.
  auto found = gone.history_.Compare(**file);
  if (!found.ok() || found->match != ReadHistory::Match::kAll || found->common.records() == 0)
    return;
  Adopt(std::move(found->common), (*file)->info(), State::kBehind);
}

void FileTail::AdoptIfCopied(const FileTail& original, const std::string& path, FileSystem& files) {
  const auto file = RecordFile::Open(path, files);
  if (!file.ok() || original.history_.records() == 0) return;
  const auto found = original.history_.Compare(**file);
  if (!found.ok() || found->match == ReadHistory::Match::kDiffers) return;
  const bool is_unfinished = found->match == ReadHistory::Match::kPrefix;
  Adopt(original.history_, (*file)->info(), is_unfinished ? State::kCutShort : State::kBehind);
}

// Goes on from the end of `history`, as if this tail had read those records itself.
void FileTail::Adopt(ReadHistory history, const FileInfo& info, State state) {
  history_ = std::move(history);
  offset_ = history_.end();
  info_ = info;
  state_ = state;
}

uint64_t FileTail::UnreadBytes() const {
  const bool is_read_to_end = state_ == State::kCaughtUp || state_ == State::kCutShort;
  const uint64_t size = std::max(final_size_.bytes().value_or(0), is_read_to_end ? 0 : info_.size);
  return size - std::min(size, offset_ + truncated_bytes_);
}

}  // namespace graphtap
