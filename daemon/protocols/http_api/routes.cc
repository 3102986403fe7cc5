#include "daemon/protocols/http_api/routes.h"

#include <absl/strings/match.h>

#include "daemon/protocols/http_api/kserve.h"
#include "daemon/protocols/http_api/rest.h"
#include "dashboard/metrics.h"
#include "graphtap/proto/admin.pb.h"

namespace graphtap {
namespace {

HttpReply Plain(int status, std::string text) { return {status, std::move(text), "text/plain"}; }

bool IsRestPath(absl::string_view path) { return absl::StartsWithIgnoreCase(path, "/v1/"); }
bool IsKServePath(absl::string_view path) {
  return path == "/v2" || absl::StartsWith(path, "/v2/");
}

}  // namespace

Routes::Routes(const Catalog* catalog, const Config& config,
               std::function<void(proto::DaemonStatus&)> describe)
    : catalog_(*catalog),
      describe_(std::move(describe)),
      max_body_bytes_(config.http.max_body_bytes),
      dashboard_({config.logdir, config.dashboard.max_metric_scalars, describe_}) {
  SetAccess(config);
}

void Routes::SetAccess(const Config& config) {
  const std::pair before(access_, dashboard_access_);
  access_ = config.access;
  serving_metrics_path_ = config.serving_metrics_path;
  dashboard_access_.reset();
  if (config.dashboard.is_enabled)
    dashboard_access_ = {config.dashboard.token, access_.hosts, access_.origins};
  if (before != std::pair(access_, dashboard_access_)) dashboard_.EndStreams();
}

HttpReply Routes::ServingMetrics() const {
  proto::DaemonStatus status;
  describe_(status);
  return {200, FormatServingMetrics(status), kMetricsContentType};
}

std::optional<HttpReply> Routes::CheckHead(const HttpRequest& head, bool came_over_loopback,
                                           std::string& headers) {
  const absl::string_view path = PathOf(head.target);
  const bool only_reads = head.method == "GET" || head.method == "HEAD";
  if (only_reads && (path == "/v2/health/live" || path == "/v2/health/ready")) return std::nullopt;
  if (IsRestPath(path) || IsKServePath(path))
    return access_.Check(head, came_over_loopback, headers);
  if (only_reads && path == "/healthz")
    return catalog_.is_live() ? Plain(200, "ok\n") : Plain(503, "stuck\n");
  if (only_reads && path == "/readyz") {
    const absl::string_view readiness = catalog_.readiness();
    return Plain(readiness == "ready" ? 200 : 503, absl::StrCat(readiness, "\n"));
  }
  // These are only counts of requests, so they are for whoever may call the models.
  if (only_reads && !path.empty() && path == serving_metrics_path_) {
    std::optional<HttpReply> refusal = access_.Check(head, came_over_loopback, headers);
    return refusal ? refusal : ServingMetrics();
  }
  if (!dashboard_access_ || !Dashboard::HasRoute(path))
    return Plain(404,
                 "Not found. The model routes are under /v1/models/NAME and /v2/models/NAME.\n");
  // Models that need a token on loopback are likely behind a proxy, which others can reach.
  if (!access_.token.empty() && dashboard_access_->token.empty())
    return ErrorReply(403,
                      "The models need a token, so the dashboard does too: set "
                      "dashboard.token_file, or the secret graphtap.dashboard-token.");
  return Dashboard::CheckHead(*dashboard_access_, head, came_over_loopback, headers);
}

void Routes::HandleDashboard(const HttpRequest& request,
                             const std::shared_ptr<Responder>& responder) {
  // A client could hold its request open while its token is replaced, so this checks it again.
  std::string headers;
  std::optional<HttpReply> refusal = CheckHead(request, /*came_over_loopback=*/true, headers);
  if (refusal) return responder->Respond(*std::move(refusal));
  dashboard_.Handle(*dashboard_access_, request, responder);
}

void Routes::Handle(HttpRequest& request, std::shared_ptr<Responder> responder) {
  const absl::string_view path = PathOf(request.target);
  if (IsRestPath(path)) return HandleRest(catalog_, request, max_body_bytes_, std::move(responder));
  if (IsKServePath(path))
    return HandleKServe(catalog_, request, max_body_bytes_, std::move(responder));
  HandleDashboard(request, responder);
}

}  // namespace graphtap
