#include "daemon/system/socket_file.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "program/unix_socket.h"

namespace graphtap {

SocketFile::~SocketFile() {
  if (IsInPlace()) unlink(path_.c_str());
}

bool SocketFile::IsInPlace() const {
  const absl::StatusOr<FileInfo> info = LocalFileSystem().Stat(path_);
  return info.ok() && info->identity == identity_;
}

absl::StatusOr<Descriptor> SocketFile::Listen() {
  std::error_code ignored;
  RETURN_IF_ERROR(
      LocalFileSystem().CreateDirectories(std::filesystem::absolute(path_, ignored).parent_path()));
  if (std::filesystem::is_socket(path_, ignored) &&
      ConnectUnixSocket(NewUnixSocket(SOCK_NONBLOCK), path_) == ECONNREFUSED) {
    unlink(path_.c_str());
  }
  Descriptor socket = NewUnixSocket();
  int error = BindUnixSocket(socket, path_);
  // Nobody can connect before listen(), so there is no moment with looser rights.
  if (error == 0 && (chmod(path_.c_str(), 0660) != 0 || listen(socket.get(), SOMAXCONN) != 0))
    error = errno;
  if (error != 0)
    return absl::ErrnoToStatus(error, absl::StrCat("cannot make ", purpose_, " ", path_));
  ASSIGN_OR_RETURN(const FileInfo info, LocalFileSystem().Stat(path_));
  identity_ = info.identity;
  return socket;
}

}  // namespace graphtap
