#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/proto/cursor.pb.h"

namespace graphtap {

std::string EncodeCursor(proto::Cursor cursor);

// Applies the updates, up to one that a crash cut off. An empty cursor is the start of the log.
absl::StatusOr<proto::Cursor> DecodeCursor(absl::string_view bytes);

}  // namespace graphtap
