#pragma once

#include <optional>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace graphtap {

// What a request under /v2 asks for.
struct KServeRoute {
  enum class Kind : uint8_t {
    kLive,
    kReady,
    kServerMetadata,
    kModelReady,
    kModelMetadata,
    kModelConfig,
    kInfer,
    kIndex,
    kLoadOrUnload,
  };

  // Parses a path from which any query has been removed. The error is UNIMPLEMENTED for a route
  // that only Triton has, and otherwise NOT_FOUND.
  static absl::StatusOr<KServeRoute> Parse(absl::string_view path);

  bool is_for_post() const { return kind >= Kind::kInfer; }

  Kind kind = Kind::kLive;
  std::string model;
  std::optional<int64_t> version;
};

}  // namespace graphtap
