#pragma once

#include <functional>
#include <set>
#include <string>

#include "daemon/config/config.h"

namespace graphtap {

class Job;
class Supervisor;

// What the daemon answers over HTTP.
class Routes final : public HttpHandler {
 public:
  // `supervisor` must outlive this. `is_stuck` decides /healthz, and `describe` fills in the
  // status.
  Routes(const Supervisor* supervisor, const Config& config, std::function<bool()> is_stuck,
         std::function<void(proto::DaemonStatus&)> describe);

  // Takes the settings that say who may call.
  void SetAccess(const Config& config);

  std::optional<HttpReply> Screen(const HttpRequest& head, bool came_over_loopback,
                                  std::string& headers) override;
  void Handle(HttpRequest& request, std::shared_ptr<Responder> responder) override;

 private:
  HttpReply Readiness() const;

  const Supervisor& supervisor_;
  const std::function<bool()> is_stuck_;
  AccessRules access_;
  std::optional<AccessRules> dashboard_access_;  // Nothing if it is turned off.
  Dashboard dashboard_;
  std::set<std::shared_ptr<Job>> unroused_;  // They have calls that no worker has been told of.
};

}  // namespace graphtap
