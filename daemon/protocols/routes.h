#pragma once

#include <functional>
#include <string>

#include "daemon/config/config.h"

namespace graphtap {

class Supervisor;

// Sends each HTTP request to a model, the dashboard or a health check.
class Routes final : public HttpHandler {
 public:
  // `supervisor` must outlive this. `is_stuck` decides /healthz, and `describe` fills in the
  // status.
  Routes(const Supervisor* supervisor, const Config& config, std::function<bool()> is_stuck,
         std::function<void(proto::DaemonStatus&)> describe);

  // Takes the settings that say who may call.
  void SetAccess(const Config& config);

  std::optional<HttpReply> CheckHead(const HttpRequest& head, bool came_over_loopback,
                                     std::string& headers) override;
  void Handle(HttpRequest& request, std::shared_ptr<Responder> responder) override;

 private:
  HttpReply Readiness() const;
  void HandleDashboard(const HttpRequest& request, const std::shared_ptr<Responder>& responder);

  const Supervisor& supervisor_;
  const std::function<bool()> is_stuck_;
  const uint64_t max_body_bytes_;
  AccessRules access_;
  std::optional<AccessRules> dashboard_access_;  // Nothing if the dashboard is turned off.
  Dashboard dashboard_;
};

}  // namespace graphtap
