#include "http/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "base/descriptor.h"

namespace graphtap {
namespace {

// Reads the port and address of one end of a socket. Returns their family, or AF_UNSPEC on failure.
int ReadEnd(decltype(&getsockname) get, int socket, __be16& port, __be32* address) {
  sockaddr_storage end{};
  socklen_t size = sizeof(end);
  if (get(socket, reinterpret_cast<sockaddr*>(&end), &size) != 0) return AF_UNSPEC;
  const auto& v4 = reinterpret_cast<const sockaddr_in&>(end);
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(end);
  if (end.ss_family == AF_INET) {
    port = v4.sin_port;
    std::memcpy(address, &v4.sin_addr, sizeof(v4.sin_addr));
  } else {
    port = v6.sin6_port;
    std::memcpy(address, &v6.sin6_addr, sizeof(v6.sin6_addr));
  }
  return end.ss_family;
}

}  // namespace

// TCP has no SO_PEERCRED, so this asks the kernel for the socket whose ends are ours the other way
// round, as `ss -e` does. See sock_diag(7).
std::optional<uid_t> FindPeerUser(int socket) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 wanted;
  } request{{.nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U}};
  request.header.nlmsg_len = sizeof(request);
  inet_diag_sockid& id = request.wanted.id;
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
  request.wanted.sdiag_family = ReadEnd(getpeername, socket, id.idiag_sport, id.idiag_src);
  if (request.wanted.sdiag_family == AF_UNSPEC ||
      ReadEnd(getsockname, socket, id.idiag_dport, id.idiag_dst) == AF_UNSPEC)
    return std::nullopt;

  struct {
    nlmsghdr header;
    inet_diag_msg found;
  } reply{};
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof(request), 0) != sizeof(request) ||
      recv(kernel.get(), &reply, sizeof(reply), MSG_DONTWAIT) != sizeof(reply) ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return std::nullopt;
  // A socket that has been closed shows as root's, with no inode. If it is gone altogether, the
  // kernel may offer one that listens on its port.
  if (reply.found.idiag_inode == 0 || reply.found.id.idiag_dport != id.idiag_dport)
    return std::nullopt;
  return reply.found.idiag_uid;
}

}  // namespace graphtap
