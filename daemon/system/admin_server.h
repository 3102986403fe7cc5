#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/descriptor.h"
#include "program/admin_socket.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace graphtap {

// Answers the admin socket on the event loop. Anyone who can connect may ask for the status. Other
// commands are for root and the daemon's own user.
class AdminServer {
 public:
  // The handler calls this once for each request, on any thread.
  using Respond = std::function<void(const absl::Status&, proto::AdminReply)>;
  using Handler = std::function<void(const proto::AdminRequest&, Respond)>;

  // The loop must not run once the server is gone.
  AdminServer(boost::asio::io_context& loop, Handler handler);
  ~AdminServer();

  // Accepts on `socket` from now on, in place of any earlier one.
  void Serve(Descriptor socket);

 private:
  class Connection;
  struct State;

  void Accept();
  void AcceptLater();

  const std::unique_ptr<State> state_;
};

}  // namespace graphtap
