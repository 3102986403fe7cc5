#include "daemon/system/systemd.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstddef>

#include <absl/strings/numbers.h>

#include "base/status.h"
#include "base/text.h"

// The protocols are those of sd_notify(3), sd_watchdog_enabled(3) and sd_listen_fds(3), which
// systemd promises to keep for programs that do not link libsystemd.

namespace graphtap {
namespace {

constexpr int kFirstPassedDescriptor = 3;

std::optional<int64_t> NumberInEnvironment(const char* name) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(absl::NullSafeStringView(std::getenv(name)), &number)) return std::nullopt;
  return number;
}

int SocketOption(int fd, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

bool IsListeningTcpSocket(int fd) {
  const int family = SocketOption(fd, SO_DOMAIN);
  return (family == AF_INET || family == AF_INET6) && SocketOption(fd, SO_TYPE) == SOCK_STREAM &&
         SocketOption(fd, SO_ACCEPTCONN) == 1;
}

}  // namespace

void NotifySystemd(absl::string_view state, absl::string_view status) {
  const absl::string_view path = absl::NullSafeStringView(std::getenv("NOTIFY_SOCKET"));
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() > sizeof(address.sun_path)) return;
  path.copy(address.sun_path, path.size());
  if (path.front() == '@') address.sun_path[0] = '\0';  // The name is an abstract one.

  std::string message(state);
  // Escaped, a job's name or error cannot pass for a line of the protocol.
  if (!status.empty())
    absl::StrAppend(&message, state.empty() ? "" : "\n", "STATUS=", EscapeControls(status));
  const Descriptor sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(sender.get(), message.data(), message.size(), MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + path.size());
}

std::optional<absl::Duration> WatchdogTimeout() {
  const int64_t microseconds = NumberInEnvironment("WATCHDOG_USEC").value_or(0);
  if (microseconds <= 0 || NumberInEnvironment("WATCHDOG_PID").value_or(getpid()) != getpid())
    return std::nullopt;
  return absl::Microseconds(microseconds);
}

absl::StatusOr<std::vector<Descriptor>> TakeActivatedSockets() {
  std::vector<Descriptor> sockets;
  // With another process's id, the variables were only inherited.
  if (NumberInEnvironment("LISTEN_PID") != getpid()) return sockets;
  const int64_t count = NumberInEnvironment("LISTEN_FDS").value_or(0);
  for (int fd = kFirstPassedDescriptor; std::ssize(sockets) < count; ++fd) {
    if (!IsListeningTcpSocket(fd))
      return InvalidArgument("descriptor ", fd, " from systemd is not a listening TCP socket");
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    sockets.emplace_back(fd);
  }
  return sockets;
}

bool IsStderrTheJournal() {
  const char* const journal = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return journal != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         journal == absl::StrCat(status.st_dev, ":", status.st_ino);
}

}  // namespace graphtap
