#pragma once

#include <absl/status/statusor.h>
#include <google/protobuf/message.h>

namespace graphtap {

// The version of GraphDef from which a placeholder's empty shape means a scalar.
inline constexpr int kFirstProducerWithScalarPlaceholders = 22;

// Returns the contents of a graph's file. Protobuf cannot parse more than 2 GiB.
absl::StatusOr<std::string> ReadGraphFile(const std::string& path);

// Parses a message in binary or text form. If `message` is only a subset of the file's, other
// fields are skipped.
absl::Status ParseBinaryOrText(absl::string_view contents, bool is_subset,
                               google::protobuf::Message& message);

}  // namespace graphtap
