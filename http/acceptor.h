#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <absl/time/time.h>

#include "base/descriptor.h"
#include "http/tls_context.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace graphtap {

// A client's connection, which carries plain bytes whether or not the client speaks TLS.
struct AcceptedConnection {
  Descriptor socket;  // It does not block.
  bool is_loopback = false;

  // Returns the client's user, if that is a user of this machine. Call it on the event loop, and
  // only while `socket` is open.
  std::function<std::optional<uid_t>()> find_user;
};

// Accepts connections for a server, on one event loop, whose thread must make every call.
class Acceptor {
 public:
  struct Options {
    std::shared_ptr<const TlsContext> tls;  // Null for plain connections.

    // These are only for TLS.
    absl::string_view protocol;  // Its name in ALPN.
    absl::Duration client_timeout;
    size_t max_connections = 0;
  };

  // The loop must not run once this is gone.
  Acceptor(boost::asio::io_context& loop, std::vector<Descriptor> listeners, Options options,
           std::function<void(AcceptedConnection)> on_connection);
  ~Acceptor();

  // New connections get this certificate, and open ones keep the one that they have.
  void RenewTls(std::shared_ptr<const TlsContext> tls);

  // Closes the listeners, and the connections that have not reached the server.
  void Stop();

  // Calls back once the last replies have been encrypted and handed to the kernel. The server must
  // have closed its sockets.
  void AwaitFlushed(std::function<void()> on_flushed);

 private:
  class Impl;

  const std::unique_ptr<Impl> impl_;
};

}  // namespace graphtap
