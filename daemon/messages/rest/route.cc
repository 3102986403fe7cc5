#include "daemon/messages/rest/route.h"

#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "base/status.h"
#include "http/message.h"

namespace graphtap {
namespace {

// TensorFlow Serving's routes take any letter case.
bool Consume(absl::string_view& path, absl::string_view prefix) {
  const bool is_there = absl::StartsWithIgnoreCase(path, prefix);
  if (is_there) path.remove_prefix(prefix.size());
  return is_there;
}

// Takes the text up to the next "/" or ":", and decodes its percent signs.
std::string ConsumeName(absl::string_view& path) {
  const absl::string_view name = path.substr(0, path.find_first_of("/:"));
  path.remove_prefix(name.size());
  return DecodePercents(name);
}

std::optional<Method> ParseMethod(absl::string_view http_method, absl::string_view rest) {
  if (http_method == "GET" && rest.empty()) return Method::kStatus;
  if (http_method == "GET" && absl::EqualsIgnoreCase(rest, "/metadata")) return Method::kMetadata;
  if (http_method != "POST" || !Consume(rest, ":")) return std::nullopt;
  for (const Method method : {Method::kPredict, Method::kClassify, Method::kRegress}) {
    if (absl::EqualsIgnoreCase(rest, MethodName(method))) return method;
  }
  return std::nullopt;
}

}  // namespace

absl::string_view MethodName(Method method) {
  constexpr std::array<absl::string_view, 5> kNames = {"status", "metadata", "predict", "classify",
                                                       "regress"};
  return kNames[static_cast<size_t>(method)];
}

absl::StatusOr<Route> ParseRoute(absl::string_view http_method, absl::string_view path) {
  if (http_method == "GET" && absl::EqualsIgnoreCase(path, "/v1/models"))
    return InvalidArgument("Missing model name in request.");
  Route route;
  absl::string_view rest = path;
  if (Consume(rest, "/v1/models/")) route.model = ConsumeName(rest);
  bool is_valid = !route.model.empty();
  if (Consume(rest, "/versions/")) {
    const std::string digits = ConsumeName(rest);
    is_valid &= std::ranges::all_of(digits, absl::ascii_isdigit) &&
                absl::SimpleAtoi(digits, &route.version.emplace());
  } else if (Consume(rest, "/labels/")) {
    route.label = ConsumeName(rest);
    is_valid &= !route.label->empty();
  }
  const std::optional<Method> method = ParseMethod(http_method, rest);
  if (!is_valid || !method) return InvalidArgument("Malformed request: ", http_method, " ", path);
  route.method = *method;
  return route;
}

}  // namespace graphtap
