#include "graphtap/reader/value.h"

#include <array>

#include <absl/strings/match.h>

namespace graphtap {

std::span<const absl::string_view> KindNames() {
  static constexpr std::array<absl::string_view, 12> kNames = {
      "print", "assert", "scalar", "histogram", "text",     "image",
      "audio", "tensor", "graph",  "request",   "numerics", "other"};
  return kNames;
}

std::optional<Kind> ParseKind(absl::string_view name) {
  for (size_t i = 0; i < KindNames().size(); ++i) {
    if (absl::EqualsIgnoreCase(name, KindNames()[i])) return static_cast<Kind>(i);
  }
  return std::nullopt;
}

}  // namespace graphtap
