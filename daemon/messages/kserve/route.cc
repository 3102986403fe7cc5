#include "daemon/messages/kserve/route.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "daemon/messages/kserve/infer.h"
#include "http/message.h"

namespace graphtap {
namespace {

// Takes the text up to the next "/".
absl::string_view TakeSegment(absl::string_view& path) {
  const absl::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(segment.size());
  return segment;
}

absl::Status NoSuchRoute(absl::string_view path) {
  for (const absl::string_view part : {"/stats", "/logging", "/trace/", "sharedmemory/"}) {
    if (!absl::StrContains(path, part)) continue;
    return absl::UnimplementedError(
        "graphtap does not have Triton's statistics, logging, tracing or shared memory. Its counts "
        "are at /metrics.");
  }
  return absl::NotFoundError(absl::StrCat("There is no route ", path));
}

}  // namespace

absl::StatusOr<KServeRoute> KServeRoute::Parse(absl::string_view path) {
  absl::string_view rest = absl::StripSuffix(path, "/");
  if (rest == "/v2") return KServeRoute{Kind::kServerMetadata};
  if (rest == "/v2/health/live") return KServeRoute{Kind::kLive};
  if (rest == "/v2/health/ready") return KServeRoute{Kind::kReady};
  if (rest == "/v2/repository/index") return KServeRoute{Kind::kIndex};
  if (absl::StartsWith(rest, "/v2/repository/") &&
      (absl::EndsWith(rest, "/load") || absl::EndsWith(rest, "/unload")))
    return KServeRoute{Kind::kLoadOrUnload};
  if (rest == "/v2/models/stats" || !absl::ConsumePrefix(&rest, "/v2/models/"))
    return NoSuchRoute(path);

  KServeRoute route{.model = DecodePercents(TakeSegment(rest))};
  if (absl::ConsumePrefix(&rest, "/versions/")) {
    route.version = ParseVersion(TakeSegment(rest)).value_or(std::nullopt);
    if (!route.version) return NoSuchRoute(path);
  }
  for (const auto& [end, kind] : {std::pair("", Kind::kModelMetadata),
                                  {"/ready", Kind::kModelReady},
                                  {"/config", Kind::kModelConfig},
                                  {"/infer", Kind::kInfer}}) {
    route.kind = kind;
    if (rest == end) return route;
  }
  return NoSuchRoute(path);
}

}  // namespace graphtap
