#pragma once

#include <vector>

#include "base/descriptor.h"
#include "daemon/protocols/grpc_api/grpc_handler.h"
#include "http/server.h"

namespace graphtap {

// gRPC on a thread of its own, for connections that somebody else has accepted. Only one thread may
// call it.
//
// It is built on the library's core, which hands over a message's bytes as they came. So requests
// are parsed in place, and a compressed one is held to the limit on size as it is inflated.
class GrpcServer {
 public:
  using Arguments = std::vector<std::pair<std::string, std::string>>;

  // Call this before the process has other threads.
  static void PrepareEnvironment();

  // `handler` must outlive the server. `arguments` are the library's channel arguments.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const GrpcHandler* handler,
                                                           const ServerOptions& options,
                                                           const Arguments& arguments);

  // Every responder must be gone by now.
  ~GrpcServer();

  // `socket` must not block. It is closed at once if there are too many.
  void AddConnection(Descriptor socket);

  // Tells the clients to go, and lets the calls finish. Then it closes the connections and calls
  // back, on its own thread. No connection may be added afterwards.
  void Drain(std::function<void()> on_drained);

 private:
  class Impl;

  explicit GrpcServer(std::unique_ptr<Impl> impl);

  const std::unique_ptr<Impl> impl_;
};

}  // namespace graphtap
