#include "reader/runs/cursor.h"

#include "base/status.h"
#include "proto/frame.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

constexpr uint32_t kCursorFormatVersion = 1;

}  // namespace

std::string EncodeCursor(proto::Cursor cursor) {
  cursor.set_format_version(kCursorFormatVersion);
  return Frame(cursor.SerializeAsString());
}

absl::StatusOr<proto::Cursor> DecodeCursor(absl::string_view bytes) {
  proto::Cursor cursor;
  if (bytes.empty()) return cursor;
  if (bytes.size() < kFrameOverheadBytes ||
      CheckedLength(bytes.data()) != bytes.size() - kFrameOverheadBytes ||
      !PayloadIsIntact(bytes.data()) || !ParseMessage(PayloadOf(bytes.data()), cursor) ||
      cursor.format_version() == 0) {
    return absl::DataLossError("the cursor is damaged, or is not a cursor");
  }
  if (cursor.format_version() > kCursorFormatVersion) {
    return absl::UnimplementedError(
        absl::StrCat("the cursor has format version ", cursor.format_version(),
                     ", and this graphtap knows up to ", kCursorFormatVersion));
  }
  return cursor;
}

}  // namespace graphtap
