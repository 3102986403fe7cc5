#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/proto/cursor.pb.h"

namespace graphtap {

std::string EncodeCursor(proto::Cursor cursor);

// No bytes are the start of the log.
absl::StatusOr<proto::Cursor> DecodeCursor(absl::string_view bytes);

}  // namespace graphtap
