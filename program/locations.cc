#include "program/locations.h"

#include <filesystem>

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "program/config_table.h"

namespace graphtap {

std::string ReadStateDirectory(ConfigTable& table) {
  table.Require("logdir");
  const std::optional<std::string> directory = table.String("state_directory");
  return table.Resolve(
      directory.value_or(DefaultStateDirectory(table.String("logdir").value_or(""))));
}

std::string DefaultStateDirectory(const std::string& logdir) { return JoinPath(logdir, ".state"); }

std::string StateStem(const std::string& state_directory, const std::string& config_path) {
  return JoinPath(state_directory, config_path.empty()
                                       ? "graphtapd"
                                       : std::filesystem::path(config_path).stem().string());
}

absl::StatusOr<std::string> FindAdminSocket(const std::string& config_path) {
  absl::StatusOr<ConfigTable> loaded = ConfigTable::Load(config_path);
  if (!loaded.ok()) {
    return absl::Status(
        loaded.status().code(),
        absl::StrCat(loaded.status().message(), "; --socket finds a daemon without its config"));
  }
  ConfigTable& table = *loaded;
  const std::string directory = ReadStateDirectory(table);
  const std::optional<std::string> chosen = table.String("admin_socket");
  RETURN_IF_ERROR(table.status());
  return chosen ? table.Resolve(*chosen) : AdminSocketPath(StateStem(directory, config_path));
}

}  // namespace graphtap
