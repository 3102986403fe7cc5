#pragma once

#include "dashboard/dashboard.h"

namespace graphtap {

// Serves a dashboard, and nothing else, until SIGINT or SIGTERM.
void ServeDashboard(DashboardOptions options, AccessRules access, Descriptor socket);

}  // namespace graphtap
