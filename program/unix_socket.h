// Unix stream sockets whose paths may be of any length.
#pragma once

#include <string>

#include "base/descriptor.h"

namespace graphtap {

// `flags` are added to the socket's type, as SOCK_NONBLOCK is.
Descriptor NewUnixSocket(int flags = 0);

// Both return 0, or the errno of the failure.
int ConnectUnixSocket(const Descriptor& socket, const std::string& path);
int BindUnixSocket(const Descriptor& socket, const std::string& path);

}  // namespace graphtap
