// Where a daemon's own files are. The commands that talk to it need these, and no more of its
// config.
#pragma once

#include <string>

#include <absl/status/statusor.h>

namespace graphtap {

class ConfigTable;

inline constexpr const char* kInstalledConfig = "/etc/graphtap/graphtap.toml";

// Returns the top table's `state_directory`, or else the default one for its `logdir`.
std::string ReadStateDirectory(ConfigTable& table);
std::string DefaultStateDirectory(const std::string& logdir);

// Returns the path, less its extension, of the files that belong to one daemon. Daemons whose
// configs have different names can share a directory. `config_path` is empty for a daemon with no
// config.
std::string StateStem(const std::string& state_directory, const std::string& config_path);

inline std::string AdminSocketPath(const std::string& state_stem) { return state_stem + ".sock"; }
inline std::string InFlightPath(const std::string& state_stem) { return state_stem + ".inflight"; }

// Returns the path of a daemon's admin socket. The config must be TOML, but may have other
// mistakes.
absl::StatusOr<std::string> FindAdminSocket(const std::string& config_path);

// Returns the path of the admin socket of the daemon that records in `logdir`, if its state is kept
// in the usual place. A daemon that was started with --model comes first.
absl::StatusOr<std::string> FindAdminSocketUnder(const std::string& logdir);

}  // namespace graphtap
