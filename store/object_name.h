#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace graphtap {

// The parts of s3://BUCKET/KEY.
struct ObjectName {
  static absl::StatusOr<ObjectName> Parse(absl::string_view url);

  // Returns the URL, with no slash at the end.
  std::string ToString() const;

  std::string scheme;  // "s3" or "gs".
  std::string bucket;
  std::string key;  // Empty for the bucket itself.
};

}  // namespace graphtap
