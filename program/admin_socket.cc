#include "program/admin_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include "base/status.h"
#include "graphtap/base/file_system.h"

namespace graphtap {
namespace {

// Calls bind or connect. An address holds 107 bytes, so a longer path goes by way of its directory.
int Attach(decltype(&connect) attach, const Descriptor& socket, std::string path) {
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
  return attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0
             ? 0
             : errno;
}

Descriptor NewSocket(int flags = 0) {
  return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
}

}  // namespace

AdminSocketFile::~AdminSocketFile() {
  if (IsInPlace()) unlink(path_.c_str());
}

bool AdminSocketFile::IsInPlace() const {
  const absl::StatusOr<FileInfo> info = LocalFileSystem().Stat(path_);
  return info.ok() && info->identity == identity_;
}

absl::StatusOr<Descriptor> AdminSocketFile::Listen() {
  std::error_code ignored;
  RETURN_IF_ERROR(
      LocalFileSystem().CreateDirectories(std::filesystem::absolute(path_, ignored).parent_path()));
  if (std::filesystem::is_socket(path_, ignored) &&
      Attach(connect, NewSocket(SOCK_NONBLOCK), path_) == ECONNREFUSED)
    unlink(path_.c_str());
  Descriptor socket = NewSocket();
  int error = Attach(bind, socket, path_);
  // Nobody can connect before listen(), so there is no moment with looser rights.
  if (error == 0 && (chmod(path_.c_str(), 0660) != 0 || listen(socket.get(), SOMAXCONN) != 0))
    error = errno;
  if (error != 0) return absl::ErrnoToStatus(error, "cannot make the admin socket " + path_);
  ASSIGN_OR_RETURN(const FileInfo info, LocalFileSystem().Stat(path_));
  identity_ = info.identity;
  return socket;
}

absl::StatusOr<proto::AdminReply> CallDaemon(const std::string& path,
                                             const proto::AdminRequest& request,
                                             absl::Duration timeout) {
  if (request.ByteSizeLong() >= kMaxAdminRequestBytes) {
    return InvalidArgument("the command takes ", request.ByteSizeLong(),
                           " bytes, and must be under ", kMaxAdminRequestBytes);
  }
  const Descriptor socket = NewSocket();
  const timeval limit = absl::ToTimeval(timeout);
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof(limit));
  const int error = Attach(connect, socket, path);
  if (error == ENOENT || error == ECONNREFUSED)
    return absl::UnavailableError("no daemon is listening at " + path);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot connect to " + path);

  proto::AdminReply reply;
  if (!request.SerializeToFileDescriptor(socket.get()) || shutdown(socket.get(), SHUT_WR) != 0 ||
      !reply.ParseFromFileDescriptor(socket.get()) || !reply.has_code()) {
    return absl::UnavailableError(absl::StrCat("the daemon at ", path,
                                               " went away, or gave no answer in ",
                                               absl::FormatDuration(timeout)));
  }
  RETURN_IF_ERROR(absl::Status(static_cast<absl::StatusCode>(reply.code()), reply.message()));
  return reply;
}

}  // namespace graphtap
