#include "daemon/protocols/routes.h"

#include <absl/strings/match.h>

#include "daemon/jobs/supervisor.h"
#include "daemon/protocols/model_info.h"
#include "daemon/protocols/rest_exchange.h"

namespace graphtap {
namespace {

HttpReply Plain(int status, std::string text) { return {status, std::move(text), "text/plain"}; }

HttpReply Describe(const Route& route, const Job* job) {
  std::shared_ptr<const VersionSet> versions = job != nullptr ? job->versions() : nullptr;
  if (versions != nullptr && !versions->job()->serving) versions = nullptr;
  absl::StatusOr<std::string> body = route.method == Method::kStatus
                                         ? DescribeStatus(route, versions.get())
                                         : DescribeMetadata(route, versions.get());
  return body.ok() ? HttpReply{.body = *std::move(body)} : ErrorReply(body.status());
}

}  // namespace

Routes::Routes(const Supervisor* supervisor, const Config& config, std::function<bool()> is_stuck,
               std::function<void(proto::DaemonStatus&)> describe)
    : supervisor_(*supervisor),
      is_stuck_(std::move(is_stuck)),
      max_body_bytes_(config.http.max_body_bytes),
      dashboard_({config.logdir, config.dashboard.max_metric_scalars, std::move(describe)}) {
  SetAccess(config);
}

void Routes::SetAccess(const Config& config) {
  const std::pair before(access_, dashboard_access_);
  access_ = config.access;
  dashboard_access_.reset();
  if (config.dashboard.is_enabled)
    dashboard_access_ = {config.dashboard.token, access_.hosts, access_.origins};
  if (before != std::pair(access_, dashboard_access_)) dashboard_.EndStreams();
}

HttpReply Routes::Readiness() const {
  if (supervisor_.is_stopping()) return Plain(503, "stopping\n");
  if (!supervisor_.has_started()) return Plain(503, "starting\n");
  return supervisor_.can_serve() ? Plain(200, "ready\n") : Plain(503, "no model is loaded\n");
}

std::optional<HttpReply> Routes::CheckHead(const HttpRequest& head, bool came_over_loopback,
                                           std::string& headers) {
  const absl::string_view path = PathOf(head.target);
  if (absl::StartsWithIgnoreCase(path, "/v1/"))
    return access_.Check(head, came_over_loopback, headers);
  const bool only_reads = head.method == "GET" || head.method == "HEAD";
  if (only_reads && path == "/healthz")
    return is_stuck_() ? Plain(503, "stuck\n") : Plain(200, "ok\n");
  if (only_reads && path == "/readyz") return Readiness();
  if (!dashboard_access_ || !Dashboard::HasRoute(path))
    return Plain(404, "Not found. The model routes are under /v1/models/NAME.\n");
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
  if (Dashboard::HasRoute(PathOf(request.target))) return HandleDashboard(request, responder);
  const absl::StatusOr<Route> route = ParseRoute(request.method, PathOf(request.target));
  if (!route.ok()) return responder->Respond(ErrorReply(route.status()));
  if (!supervisor_.has_started())
    return responder->Respond(ErrorReply(503, "The server is starting."));
  const std::shared_ptr<Job> job = supervisor_.Find(route->model).value_or(nullptr);
  if (route->method == Method::kStatus || route->method == Method::kMetadata)
    return responder->Respond(Describe(*route, job.get()));
  if (job == nullptr)
    return responder->Respond(ErrorReply(ServableNotFound(route->model, route->version)));
  auto model_request = std::make_unique<Request>();
  model_request->id = request.id;
  model_request->exchange =
      MakeRestExchange(route->method, request, max_body_bytes_, std::move(responder));
  job->Submit(std::move(model_request), {route->version, route->label});
}

}  // namespace graphtap
