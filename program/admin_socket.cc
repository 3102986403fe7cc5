#include "program/admin_socket.h"

#include <sys/socket.h>

#include "base/status.h"
#include "program/unix_socket.h"

namespace graphtap {

absl::StatusOr<proto::AdminReply> CallDaemon(const std::string& path,
                                             const proto::AdminRequest& request,
                                             absl::Duration timeout) {
  if (request.ByteSizeLong() >= kMaxAdminRequestBytes) {
    return InvalidArgument("the command takes ", request.ByteSizeLong(),
                           " bytes, and must be under ", kMaxAdminRequestBytes);
  }
  const Descriptor socket = NewUnixSocket();
  const timeval limit = absl::ToTimeval(timeout);
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof(limit));
  const int error = ConnectUnixSocket(socket, path);
  if (error == ENOENT || error == ECONNREFUSED)
    return absl::UnavailableError("no daemon is listening at " + path);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot connect to " + path);

  proto::AdminReply reply;
  const bool is_sent =
      request.SerializeToFileDescriptor(socket.get()) && shutdown(socket.get(), SHUT_WR) == 0;
  if (!is_sent || !reply.ParseFromFileDescriptor(socket.get()) || !reply.has_code()) {
    return absl::UnavailableError(absl::StrCat("the daemon at ", path,
                                               " went away, or gave no answer in ",
                                               absl::FormatDuration(timeout)));
  }
  RETURN_IF_ERROR(absl::Status(static_cast<absl::StatusCode>(reply.code()), reply.message()));
  return reply;
}

}  // namespace graphtap
