#pragma once

#include <optional>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace graphtap {

enum class Method : uint8_t { kStatus, kMetadata, kPredict, kClassify, kRegress };

// Returns "status", "predict" and so on.
absl::string_view MethodName(Method method);

// What a request under /v1/ asks for. With neither version nor label, it is for the latest.
struct Route {
  Method method = Method::kStatus;
  std::string model;
  std::optional<int64_t> version;
  std::optional<std::string> label;
};

// Parses a path under /v1/, from which any query has been removed.
absl::StatusOr<Route> ParseRoute(absl::string_view http_method, absl::string_view path);

}  // namespace graphtap
