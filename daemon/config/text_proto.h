#pragma once

#include <google/protobuf/message.h>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"
#include "runtime/graph/graph_file.h"

namespace graphtap {

inline constexpr uint64_t kMaxTextProtoBytes = 4 * kMiB;

// Reads one of TensorFlow Serving's config files, which are in protobuf's text format. An error,
// such as an unknown key, names the file and the line.
inline absl::Status ReadTextProto(const std::string& path, google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(LocalFileSystem(), path, kMaxTextProtoBytes));
  return Within(path, ParseBinaryOrText(text, /*is_subset=*/false, message));
}

}  // namespace graphtap
