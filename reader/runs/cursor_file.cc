#include "graphtap/reader/cursor_file.h"

#include "base/status.h"
#include "base/units.h"
#include "reader/runs/cursor.h"

namespace graphtap {

absl::StatusOr<std::string> CursorFile::Load() const {
  constexpr uint64_t kMaxCursorBytes = kGiB;
  absl::StatusOr<std::string> cursor = ReadFile(files_, path_, kMaxCursorBytes);
  if (absl::IsNotFound(cursor.status())) return "";
  if (cursor.ok()) RETURN_IF_ERROR(Within(path_, DecodeCursor(*cursor).status()));
  return cursor;
}

absl::Status CursorFile::Save(LogReader& reader) {
  const std::string update = reader.TakeCursorUpdate();
  // An update makes sense only after all the earlier ones, and someone may have removed the file.
  const FileInfo now = files_.Stat(path_).value_or(FileInfo());
  if (now.identity != saved_.identity || now.size != saved_.size ||
      now.size + update.size() >= max_bytes_) {
    return Rewrite(reader);
  }
  if (update.empty()) return absl::OkStatus();
  // If this fails, the size is not the expected one, and so the next save rewrites the file.
  saved_.size += update.size();
  return WriteFile(files_, path_, update, WriteMode::kAppend);
}

absl::Status CursorFile::Rewrite(const LogReader& reader) {
  constexpr uint64_t kMinUpdateBytes = 64 * kKiB;
  max_bytes_ = 0;
  RETURN_IF_ERROR(ReplaceFile(files_, path_, reader.Cursor()));
  ASSIGN_OR_RETURN(saved_, files_.Stat(path_));
  // Rewriting then costs no more than the updates between two rewrites did.
  max_bytes_ = saved_.size + std::max(saved_.size, kMinUpdateBytes);
  return absl::OkStatus();
}

}  // namespace graphtap
