#pragma once

#include <string>
#include <vector>

#include "graphtap/proto/admin.pb.h"

namespace graphtap {

class Json;

// Why the daemon is unhealthy. Empty if it is not.
std::vector<std::string> ListTroubles(const proto::DaemonStatus& status);

// As one object.
void WriteDaemonStatus(const proto::DaemonStatus& status, Json& json);

}  // namespace graphtap
