#pragma once

#include <functional>
#include <string>

#include "daemon/config/config.h"
#include "daemon/protocols/catalog.h"

namespace graphtap {

// Sends each HTTP request to a model, the dashboard or a health check.
class Routes final : public HttpHandler {
 public:
  // `catalog` must outlive this. `describe` fills in the daemon's status.
  Routes(const Catalog* catalog, const Config& config,
         std::function<void(proto::DaemonStatus&)> describe);

  // Takes the settings that say who may call.
  void SetAccess(const Config& config);

  std::optional<HttpReply> CheckHead(const HttpRequest& head, bool came_over_loopback,
                                     std::string& headers) override;
  void Handle(HttpRequest& request, std::shared_ptr<Responder> responder) override;

 private:
  HttpReply ServingMetrics() const;
  void HandleDashboard(const HttpRequest& request, const std::shared_ptr<Responder>& responder);

  const Catalog& catalog_;
  const std::function<void(proto::DaemonStatus&)> describe_;
  const uint64_t max_body_bytes_;
  std::string serving_metrics_path_;
  AccessRules access_;
  std::optional<AccessRules> dashboard_access_;  // Nothing if the dashboard is turned off.
  Dashboard dashboard_;
};

}  // namespace graphtap
