#pragma once

#include "dashboard/dashboard.h"

namespace graphtap {

struct DashboardTls {
  std::shared_ptr<const TlsContext> context;  // Null for plain HTTP.

  // Is called at each SIGHUP, and returns the next context, or null to keep the last.
  std::function<std::shared_ptr<const TlsContext>()> renew;
};

// Serves a dashboard, and nothing else, until SIGINT or SIGTERM.
void ServeDashboard(DashboardOptions options, AccessRules access, Descriptor socket,
                    const DashboardTls& tls);

}  // namespace graphtap
