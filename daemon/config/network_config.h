// Reads the keys that say where the daemon listens, and who may call it.
#pragma once

#include "daemon/config/config.h"

namespace graphtap {

// Reads the keys of the top table, which then holds any mistake. Call it before the others.
void ReadListening(ConfigTable& table, Config& config);

// Each reads the table of that name.
absl::Status ReadHttp(ConfigTable table, Config& config);
absl::Status ReadGrpc(ConfigTable table, Config& config);
absl::Status ReadTls(ConfigTable table, TlsConfig& tls);
absl::Status ReadDashboard(ConfigTable table, Config& config);

}  // namespace graphtap
