#include "writer/segments/live_segment.h"

#include "base/status.h"
#include "writer/chunks.h"

namespace graphtap {
namespace {

bool HasBytesAt(ReadableFile& file, uint64_t offset, absl::string_view bytes) {
  std::string found(bytes.size(), '\0');
  return file.Read(offset, found).value_or(0) == bytes.size() && found == bytes;
}

}  // namespace

absl::StatusOr<std::unique_ptr<LiveSegment>> LiveSegment::Create(FileSystem* files,
                                                                 std::string path) {
  ASSIGN_OR_RETURN(std::unique_ptr<OwnedFile> file, files->CreateOwned(path));
  ASSIGN_OR_RETURN(const FileInfo info, file->Stat());
  return std::unique_ptr<LiveSegment>(
      new LiveSegment(files, std::move(path), std::move(file), info.identity));
}

absl::Status LiveSegment::Append(absl::string_view bytes, size_t& written) {
  while (!bytes.empty()) {
    ASSIGN_OR_RETURN(const size_t count, file_->AppendSome(bytes));
    bytes.remove_prefix(count);
    written += count;
    size_ += count;
  }
  return absl::OkStatus();
}

bool LiveSegment::IsInPlace() const {
  const absl::StatusOr<FileInfo> info = files_.Stat(path_);
  // If we may no longer search the directory, a new segment would be no better than this one.
  if (!info.ok()) return absl::IsPermissionDenied(info.status());
  return info->identity == identity_ && info->size == size_;
}

void LiveSegment::UndoAppend(absl::string_view bytes) {
  size_ -= bytes.size();
  const uint64_t size = file_->Stat().value_or(FileInfo()).size;
  if (!bytes.empty() && size >= bytes.size() && HasBytesAt(*file_, size - bytes.size(), bytes))
    file_->Truncate(size - bytes.size()).IgnoreError();  // If not, two files have the bytes.
}

bool LiveSegment::CompleteCopy() {
  return AppendToCopy().ok() && files_.Stat(path_).value_or(FileInfo()).size == size_;
}

// Fails unless the file that now has the segment's name is a prefix of the segment.
absl::Status LiveSegment::AppendToCopy() {
  ASSIGN_OR_RETURN(const auto copy, files_.OpenForReading(path_));
  uint64_t copied = 0;
  RETURN_IF_ERROR(ForEachChunk(*copy, [&](uint64_t offset, absl::string_view chunk) {
    if (!HasBytesAt(*file_, offset, chunk)) return absl::AbortedError("it is another file");
    copied += chunk.size();
    return absl::OkStatus();
  }));
  // logrotate leaves an empty file. It has moved the records, so filling that would repeat them.
  if (copied == 0) return absl::AbortedError("it is a new file");
  if (copied >= size_) return absl::OkStatus();

  ASSIGN_OR_RETURN(const auto end, files_.OpenForWriting(path_, WriteMode::kAppend));
  RETURN_IF_ERROR(ForEachChunk(*file_, [&](uint64_t offset, absl::string_view chunk) {
    chunk = chunk.substr(0, size_ - std::min(size_, offset));
    return end->Append(absl::ClippedSubstr(chunk, copied - std::min(copied, offset)));
  }));
  return end->Sync();
}

}  // namespace graphtap
