#include "graphtap/reader/value.h"

#include <array>
#include <cmath>

#include <absl/strings/match.h>

#include "graphtap/reader/contents.h"

namespace graphtap {

std::span<const absl::string_view> KindNames() {
  static constexpr std::array<absl::string_view, 15> kNames = {
      "print", "assert",  "scalar",   "histogram", "text",   "image",   "audio",     "tensor",
      "graph", "request", "numerics", "other",     "change", "profile", "comparison"};
  return kNames;
}

std::optional<Kind> ParseKind(absl::string_view name) {
  for (size_t i = 0; i < KindNames().size(); ++i) {
    if (absl::EqualsIgnoreCase(name, KindNames()[i])) return static_cast<Kind>(i);
  }
  return std::nullopt;
}

bool IsFailure(const Value& value) {
  if (value.encoding != Value::Encoding::kTypedRecord)
    return value.kind == Kind::kScalar && !std::isfinite(value.scalar);
  switch (value.kind) {
    case Kind::kAssert:
    case Kind::kNumerics:
      return true;
    case Kind::kRequest:
      return !value.text.empty() ||
             DecodeRequestOutcome(value).value_or(RequestOutcome()).outcome != Outcome::kOk;
    case Kind::kChange:
      return value.tag == "load_failed" || value.tag == "rollback";
    case Kind::kOther:
      if (value.tag == "dropped") return value.node.empty();  // Only the rate limit names a node.
      return value.tag != "black_box";
    default:
      return false;
  }
}

bool IsMessage(Kind kind) {
  return kind == Kind::kPrint || kind == Kind::kAssert || kind == Kind::kNumerics ||
         kind == Kind::kRequest || kind == Kind::kText || kind == Kind::kOther ||
         kind == Kind::kChange || kind == Kind::kComparison;
}

}  // namespace graphtap
