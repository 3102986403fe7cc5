#pragma once

#include <sys/types.h>

#include <optional>

namespace graphtap {

// Returns the user who holds the other end of a TCP connection, if that is on this machine and
// still open.
std::optional<uid_t> FindPeerUser(int socket);

}  // namespace graphtap
