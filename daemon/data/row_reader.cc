#include "daemon/data/row_reader.h"

#include <filesystem>

#include <absl/strings/ascii.h>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "proto/crc32c.h"

namespace graphtap {
namespace {

using Format = InfeedConfig::Format;

constexpr uint64_t kHeadBytes = 4096;
constexpr absl::string_view kHowToStartOver = "; delete the job's checkpoints to start over";

// A followed file's last row counts without its line break once the file has not changed for this
// long.
constexpr absl::Duration kIdleAge = absl::Seconds(1);

// However many files there are, a follower spends at most a tenth of its time on listing them.
constexpr int kPeriodPerScanTime = 10;

// This limit keeps the marks of deleted directories, such as one a day, from adding up.
constexpr size_t kMaxFilesOutOfReach = 100'000;

// A checkpoint cannot store a negative number, so this drops the top bit.
uint64_t IdentityOf(const FileInfo& info) { return info.identity & INT64_MAX; }

absl::StatusOr<std::string> ReadBytesAt(const std::string& path, uint64_t offset, size_t size) {
  ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForReading(path));
  std::string bytes(size, '\0');
  ASSIGN_OR_RETURN(size, file->Read(offset, bytes));
  bytes.resize(size);
  return bytes;
}

bool HasHead(const std::string& path, const FileMark& mark) {
  const absl::StatusOr<std::string> head = ReadBytesAt(path, 0, mark.head_bytes);
  if (!head.ok()) return !absl::IsNotFound(head.status());  // A visit will report that.
  return head->size() == mark.head_bytes && Crc32c(*head) == mark.head_checksum;
}

// Finds the file that was at `path`, or a copy whose name begins like it, in the same directory.
std::optional<std::string> FindCopy(const std::filesystem::path& path, const FileMark& mark) {
  FileSystem& files = LocalFileSystem();
  for (const DirectoryEntry& entry :
       files.List(path.parent_path()).value_or(std::vector<DirectoryEntry>())) {
    std::string other = path.parent_path() / entry.name;
    const absl::StatusOr<FileInfo> info = files.Stat(other);
    if (!info.ok() || other == path || info->size < mark.size) continue;
    if ((IdentityOf(*info) == mark.identity || other.starts_with(path.native())) &&
        HasHead(other, mark))
      return other;
  }
  return std::nullopt;
}

}  // namespace

Format RowReader::FormatOf(const std::string& path) const {
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  if (!config_.arrays.empty()) return Format::kNpy;
  if (config_.format) return *config_.format;
  if (extension == ".csv" || extension == ".tsv" || extension == ".txt") return Format::kCsv;
  return extension == ".npy" ? Format::kNpy : Format::kTfRecord;
}

std::string RowReader::Where(const Row& row) const {
  constexpr std::array kUnits = {": record ", ":", ": row "};
  return absl::StrCat(path_, kUnits[static_cast<size_t>(format_)], row.line);
}

InputAdvance RowReader::TakeAdvance() {
  InputAdvance advance{.epoch = position_.epoch};
  if (starts_over_) {
    starts_over_ = false;
    advance.starts_over_in = position_.directory;
    advance.files.insert(position_.files.begin(), position_.files.end());
  }
  if (file_ != nullptr) advance.files[path_] = *mark_;
  for (const std::string& path : std::exchange(changed_, {})) {
    const auto mark = position_.files.find(path);
    advance.files[path] =
        mark != position_.files.end() ? std::optional(mark->second) : std::nullopt;
  }
  return advance;
}

// Lists the files, and plans a visit to each that may have rows.
absl::Status RowReader::Scan() {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListInputFiles(config_));
  if (!is_relocated_) {
    is_relocated_ = true;
    position_ = Relocate(position_, config_, paths);
    starts_over_ = true;
  }
  if (config_.follow) {
    ScanFollowed(paths);
    return absl::OkStatus();
  }
  for (const auto& [path, mark] : position_.files) {
    if (mark.is_finished) continue;
    if (std::ranges::count(paths, path) == 0) {
      return absl::NotFoundError(absl::StrCat(
          "the job had got to ", path, ", which is no longer among its files", kHowToStartOver));
    }
    visits_.push_back({path});
  }
  for (const std::string& path : paths) {
    if (!position_.files.contains(path)) visits_.push_back({path});
  }
  return absl::OkStatus();
}

// Adds the unfinished files that no pattern matches since they were moved or copied aside.
void RowReader::FindRotated(std::vector<std::string>& paths) {
  std::vector<std::string> unfinished;
  for (const auto& [path, mark] : position_.files) {
    if (!mark.is_finished && mark.head_bytes > 0) unfinished.push_back(path);
  }
  for (std::string& path : unfinished) {
    FileMark& mark = position_.files[path];
    if (!HasHead(path, mark)) {
      const std::optional<std::string> copy = FindCopy(path, mark);
      changed_.insert(path);
      seen_.erase(path);
      if (!copy || position_.files.contains(*copy)) {
        if (LocalFileSystem().Stat(path).ok()) mark = {};  // Its rows have gone with it.
        continue;
      }
      position_.files[*copy] = mark;
      position_.files.erase(path);
      changed_.insert(path = *copy);
    }
    if (std::ranges::count(paths, path) == 0) paths.insert(paths.begin(), path);
  }
}

void RowReader::ScanFollowed(std::vector<std::string> paths) {
  FindRotated(paths);
  std::map<std::string, FileInfo> present;
  const std::pair<const std::string, FileInfo>* newest = nullptr;
  for (const std::string& path : paths) {
    const absl::StatusOr<FileInfo> info = LocalFileSystem().Stat(path);
    if (absl::IsNotFound(info.status())) continue;
    const auto& file = *present.emplace(path, info.value_or(FileInfo())).first;
    if (newest == nullptr || file.second.modified >= newest->second.modified) newest = &file;
  }
  FollowRenames(present);
  for (const std::string& path : paths) {
    if (!present.contains(path)) continue;
    const bool has_successor = path != newest->first;
    const auto mark = position_.files.find(path);
    const auto seen = seen_.find(path);
    if (mark == position_.files.end() || seen == seen_.end() || seen->second != present[path] ||
        (has_successor && !mark->second.is_finished))
      visits_.push_back({path, has_successor});
  }
  ForgetDeleted(present);
}

// A new file can get the inode of a deleted one, so the identity alone does not settle it.
bool RowReader::IsRenamed(const std::string& old_path, const FileMark& mark,
                          const std::string& path, const FileInfo& info) const {
  const auto seen = seen_.find(old_path);
  const bool is_rewritten = seen != seen_.end() && seen->second.size == info.size &&
                            seen->second.modified != info.modified;
  if (is_rewritten || info.size < mark.size || mark.head_bytes == 0) return false;
  return HasHead(path, mark);
}

// Moves the marks of files that have other names now, as after logrotate.
void RowReader::FollowRenames(const std::map<std::string, FileInfo>& present) {
  std::map<uint64_t, std::string> gone;  // By identity.
  for (const auto& [path, mark] : position_.files) {
    const auto file = present.find(path);
    if (file == present.end() || IdentityOf(file->second) != mark.identity)
      gone[mark.identity] = path;
  }
  std::map<std::string, FileMark> moved;
  std::vector<std::string> vacated;
  for (const auto& [path, info] : present) {
    const auto old = gone.find(IdentityOf(info));
    if (old == gone.end()) continue;
    const FileMark& mark = position_.files.at(old->second);
    if (!IsRenamed(old->second, mark, path, info)) continue;
    moved[path] = mark;
    vacated.push_back(old->second);
  }
  for (const std::string& path : vacated) {
    position_.files.erase(path);
    seen_.erase(path);
    changed_.insert(path);
  }
  for (const auto& [path, mark] : moved) {
    position_.files[path] = mark;
    seen_.erase(path);
    changed_.insert(path);
  }
}

// Whoever fills a directory may well empty it too. But one in which nothing at all is listed may
// only be out of reach, and to forget its files would be to read them twice.
void RowReader::ForgetDeleted(const std::map<std::string, FileInfo>& present) {
  const auto directory_of = [](absl::string_view path) { return path.substr(0, path.rfind('/')); };
  std::set<absl::string_view> in_reach;
  for (const auto& [path, info] : present) in_reach.insert(directory_of(path));
  for (auto entry = position_.files.begin(); entry != position_.files.end();) {
    auto& [path, mark] = *entry++;
    if (present.contains(path)) continue;
    const bool forgets =
        in_reach.contains(directory_of(path)) ||
        (!present.empty() && position_.files.size() > present.size() + kMaxFilesOutOfReach);
    if (mark.is_finished && !forgets) continue;
    changed_.insert(path);
    seen_.erase(path);
    if (!mark.is_finished) mark.size = 0;  // Should it come back, it may have rows left.
    mark.is_finished = true;
    if (forgets) position_.files.erase(std::prev(entry));
  }
}

// Returns false for a followed file that was replaced since the scan. The next one looks for it.
absl::StatusOr<bool> RowReader::CheckIdentity(uint64_t size) {
  ASSIGN_OR_RETURN(const std::string head, ReadBytesAt(path_, 0, std::min(size, kHeadBytes)));
  const bool is_csv = format_ == Format::kCsv;
  const bool is_another =
      head.size() < mark_->head_bytes || (is_csv && size < mark_->within.offset) ||
      (mark_->head_bytes > 0 && Crc32c(head.substr(0, mark_->head_bytes)) != mark_->head_checksum);
  if (is_another && !mark_->is_finished) {
    if (config_.follow && !HasHead(path_, *mark_)) return false;
    return absl::FailedPreconditionError(
        absl::StrCat(path_, " no longer holds the rows that were read from it", kHowToStartOver));
  }
  if (is_another) *mark_ = {};  // A new file has taken the name of a finished one.
  mark_->format = format_;
  mark_->head_bytes = head.size();
  mark_->head_checksum = Crc32c(head);

  if (!is_csv || !mark_->is_finished || mark_->within.offset == 0) return true;
  ASSIGN_OR_RETURN(const std::string seam, ReadBytesAt(path_, mark_->within.offset - 1, 2));
  if (seam.size() < 2 || seam.find_first_of("\r\n") != std::string::npos) return true;
  return absl::FailedPreconditionError(
      absl::StrCat(path_, ":", mark_->within.line,
                   ": this row has grown since it was read, when a newer file made it seem whole",
                   kHowToStartOver));
}

// Leaves `file_` null if there is nothing to read.
absl::Status RowReader::Open(const Visit& visit) {
  path_ = visit.path;
  const absl::StatusOr<FileInfo> info = LocalFileSystem().Stat(path_);
  if (config_.follow && absl::IsNotFound(info.status())) return absl::OkStatus();
  RETURN_IF_ERROR(info.status());
  const bool is_unchanged = config_.follow && seen_[path_] == *info;
  if (config_.follow) seen_[path_] = *info;
  const bool is_idle = !config_.follow || (visit.has_waited && is_unchanged) ||
                       SystemClock().Now() - info->modified > kIdleAge;
  may_grow_ = !visit.has_successor || !is_idle;
  mark_ = &position_.files[path_];
  if (mark_->size == FileMark::kUnknownSize) return absl::OkStatus();
  format_ = config_.format.value_or(mark_->format.value_or(FormatOf(path_)));
  ASSIGN_OR_RETURN(const bool is_the_same, CheckIdentity(info->size));
  if (!is_the_same) return absl::OkStatus();
  if (mark_->identity != IdentityOf(*info)) changed_.insert(path_);
  mark_->identity = IdentityOf(*info);
  if (mark_->is_finished && mark_->size == info->size) return absl::OkStatus();
  mark_->size = info->size;
  mark_->is_finished = false;

  const RowFileOptions options{fields_, mark_->within, may_grow_};
  if (format_ == Format::kCsv) {
    ASSIGN_OR_RETURN(file_, OpenCsv(path_, config_.csv, options));
  } else if (format_ == Format::kTfRecord) {
    ASSIGN_OR_RETURN(file_, OpenExamples(path_, options));
  } else {
    const decltype(config_.arrays) lone = {{"value", path_}};
    auto arrays = OpenArrays(config_.arrays.empty() ? lone : config_.arrays, options);
    // An array file can only be read whole, and may not be whole yet. The next scan tries again.
    if (!arrays.ok() && !is_idle) {
      seen_.erase(path_);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(file_, std::move(arrays));
  }
  return absl::OkStatus();
}

void RowReader::EndVisit() {
  Visit& visit = visits_.front();
  const bool has_unread_bytes = format_ != Format::kNpy && file_->position().offset != mark_->size;
  mark_->is_finished = !may_grow_ || (visit.has_successor && !has_unread_bytes);
  changed_.insert(path_);
  file_.reset();
  if (mark_->is_finished || !visit.has_successor || visit.has_waited) return visits_.pop_front();
  // The rest is a last row with no line break, or one that is still being written.
  visit.has_waited = true;
  idle_until_ = SystemClock().Elapsed() + kIdleAge;
}

// Opens a file that may have rows, or else says why there is none.
absl::StatusOr<std::optional<RowReader::Outcome>> RowReader::Advance() {
  if (position_.epoch >= config_.epochs) return Outcome::kEnd;
  const absl::Duration now = SystemClock().Elapsed();
  if (now < idle_until_) return Outcome::kNotYet;
  if (visits_.empty()) {
    if (now < next_scan_) return Outcome::kNotYet;
    RETURN_IF_ERROR(Scan());
    if (config_.follow) next_scan_ = now + kPeriodPerScanTime * (SystemClock().Elapsed() - now);
  }
  for (; !visits_.empty(); visits_.pop_front()) {
    RETURN_IF_ERROR(Open(visits_.front()));
    if (file_ != nullptr) return std::nullopt;
  }
  if (config_.follow) return Outcome::kNotYet;
  ++position_.epoch;
  position_.files.clear();
  changed_.clear();
  starts_over_ = true;
  return Outcome::kEndOfEpoch;
}

absl::StatusOr<RowReader::Outcome> RowReader::Next(Row& row) {
  row.cells.assign(fields_.size(), {});
  row.problem.clear();
  while (true) {
    if (file_ == nullptr) {
      ASSIGN_OR_RETURN(const std::optional<Outcome> outcome, Advance());
      if (outcome) return *outcome;
    }
    ASSIGN_OR_RETURN(const bool has_row, file_->Next(row));
    if (has_row) break;
    EndVisit();
  }
  mark_->within = file_->position();
  for (size_t i = 0; i < fields_.size() && row.problem.empty(); ++i)
    row.problem = std::string(Conform(fields_[i], row.cells[i]).message());
  return Outcome::kRow;
}

}  // namespace graphtap
