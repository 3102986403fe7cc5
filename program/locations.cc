#include "program/locations.h"

#include <sys/socket.h>

#include <filesystem>

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "program/config_table.h"
#include "program/unix_socket.h"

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

absl::StatusOr<std::string> FindAdminSocketUnder(const std::string& logdir) {
  const std::string directory = DefaultStateDirectory(logdir);
  std::string usual = AdminSocketPath(StateStem(directory, ""));
  std::vector<std::string> sockets;
  std::error_code error;  // Connecting to the usual path will then say what is wrong.
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    // A daemon that was killed leaves a socket on which nobody listens.
    if (entry.is_socket(error) &&
        ConnectUnixSocket(NewUnixSocket(SOCK_NONBLOCK), entry.path()) != ECONNREFUSED) {
      sockets.push_back(entry.path());
    }
  }
  if (sockets.empty() || std::ranges::count(sockets, usual) > 0) return usual;
  if (sockets.size() == 1) return sockets.front();
  std::ranges::sort(sockets);
  return InvalidArgument("several daemons record in ", logdir, "; give --socket one of ",
                         absl::StrJoin(sockets, ", "));
}

}  // namespace graphtap
