#include "program/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <filesystem>

#include <absl/strings/str_cat.h>

namespace graphtap {
namespace {

// An address holds 107 bytes, so a longer path is reached through a descriptor of its directory.
int BindOrConnect(decltype(&connect) call, const Descriptor& socket, std::string path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  Descriptor directory;
  if (path.size() >= sizeof(address.sun_path)) {
    const std::filesystem::path parts(path);
    directory = Descriptor(open(parts.parent_path().c_str(), O_PATH | O_CLOEXEC));
    if (!directory.valid()) return errno;
    path = absl::StrCat("/proc/self/fd/", directory.get(), "/", parts.filename().string());
  }
  if (path.size() >= sizeof(address.sun_path)) return ENAMETOOLONG;
  path.copy(address.sun_path, path.size());
  const int result = call(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address));
  return result == 0 ? 0 : errno;
}

}  // namespace

Descriptor NewUnixSocket(int flags) {
  return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
}

int ConnectUnixSocket(const Descriptor& socket, const std::string& path) {
  return BindOrConnect(connect, socket, path);
}

int BindUnixSocket(const Descriptor& socket, const std::string& path) {
  return BindOrConnect(bind, socket, path);
}

}  // namespace graphtap
