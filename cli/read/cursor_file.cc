#include "cli/read/cursor_file.h"

#include "base/status.h"
#include "base/units.h"
#include "reader/runs/cursor.h"

namespace graphtap {

absl::StatusOr<std::string> CursorFile::Load() const {
  constexpr uint64_t kMaxCursorBytes = kGiB;
  if (path_.empty()) return "";
  absl::StatusOr<std::string> cursor = ReadFile(LocalFileSystem(), path_, kMaxCursorBytes);
  if (absl::IsNotFound(cursor.status())) return "";
  if (cursor.ok()) RETURN_IF_ERROR(Within(path_, DecodeCursor(*cursor).status()));
  return cursor;
}

absl::Status CursorFile::Delivered(const LogReader& reader) {
  is_behind_ = true;
  return SystemClock().Elapsed() < next_save_ ? absl::OkStatus() : Save(reader);
}

absl::Status CursorFile::Save(const LogReader& reader) {
  if (path_.empty() || !std::exchange(is_behind_, false)) return absl::OkStatus();
  const absl::Duration start = SystemClock().Elapsed();
  RETURN_IF_ERROR(ReplaceFile(LocalFileSystem(), path_, reader.Cursor()));
  next_save_ = start + 5 * (SystemClock().Elapsed() - start);
  return absl::OkStatus();
}

}  // namespace graphtap
