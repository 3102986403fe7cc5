#include "dashboard/assets.h"

#include <initializer_list>

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

namespace graphtap {
namespace {

absl::string_view ContentTypeOf(absl::string_view name) {
  if (absl::EndsWith(name, ".html")) return "text/html; charset=utf-8";
  if (absl::EndsWith(name, ".css")) return "text/css; charset=utf-8";
  return absl::EndsWith(name, ".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

}  // namespace

std::optional<HttpReply> FindAsset(absl::string_view path) {
  static const std::initializer_list<std::pair<absl::string_view, absl::string_view>> kAssets = {
#include "web_assets.inc"
  };
  if (path != "/" && !absl::ConsumePrefix(&path, "/static/")) return std::nullopt;
  for (const auto& [name, contents] : kAssets) {
    if (name == (path == "/" ? "index.html" : path))
      return HttpReply{200, std::string(contents), ContentTypeOf(name)};
  }
  return std::nullopt;
}

}  // namespace graphtap
