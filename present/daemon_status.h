#pragma once

#include <string>
#include <vector>

#include "graphtap/proto/admin.pb.h"

namespace graphtap {

class Json;

// Returns the reasons why the daemon is unhealthy. There are none if it is healthy.
std::vector<std::string> ListTroubles(const proto::DaemonStatus& status);

// Writes the status as one object.
void WriteDaemonStatus(const proto::DaemonStatus& status, Json& json);

}  // namespace graphtap
