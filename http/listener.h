// TCP sockets that listen.
#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "base/descriptor.h"

namespace graphtap {

struct ListenAddress {
  bool operator==(const ListenAddress&) const = default;

  std::string text;  // "127.0.0.1:8501" or "[::1]:8501".
  bool is_v6 = false;
  bool is_loopback = false;
};

// Reads "ADDRESS:PORT", "localhost:PORT", or ":PORT" for every IPv4 address. It asks no DNS.
absl::StatusOr<ListenAddress> ParseListenAddress(absl::string_view text);

// Opens a listening socket. With port 0, the system picks a port.
absl::StatusOr<Descriptor> Listen(const ListenAddress& address);

// Returns the address of `socket`, which must be a bound IP socket.
ListenAddress AddressOf(const Descriptor& socket);

}  // namespace graphtap
