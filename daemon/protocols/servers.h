#pragma once

#include "daemon/protocols/grpc_api/grpc_server.h"
#include "daemon/protocols/grpc_api/grpc_services.h"
#include "daemon/protocols/http_api/routes.h"
#include "daemon/system/socket_file.h"
#include "http/acceptor.h"

namespace graphtap {

// The sockets that a daemon listens on for callers.
struct Listeners {
  // Takes the sockets that systemd has passed, which stand in for `listen`, and opens the others.
  static absl::StatusOr<Listeners> Open(const Config& config);

  bool is_empty() const { return http.empty() && grpc.empty(); }

  std::vector<Descriptor> http;
  std::vector<Descriptor> grpc;
  bool are_activated = false;
  std::vector<ListenAddress> http_addresses;
  std::optional<ListenAddress> grpc_address;
  std::unique_ptr<SocketFile> grpc_file;
};

// A daemon's HTTP and gRPC servers. Only the event loop's thread may call it, except where it says.
class Servers {
 public:
  // `catalog` must outlive this. `describe` fills in the daemon's status.
  Servers(boost::asio::io_context& loop, const Catalog* catalog, const Config& config,
          Listeners listeners, std::function<void(proto::DaemonStatus&)> describe);

  // Until this is called, callers wait in the kernel's backlog.
  absl::Status Start();

  // Fails if `next` would leave a socket from systemd open to other machines. Any thread may call
  // it.
  absl::Status CheckExposure(const Config& next) const;

  // Takes the tokens and the certificate of a config that has been reloaded.
  void Reconfigure(const Config& config);

  // Stops accepting, and calls back once every request has been answered.
  void Drain(std::function<void()> on_drained);

  void Describe(proto::DaemonStatus& status) const;

 private:
  ServerOptions OptionsFor(bool has_tls) const;

  boost::asio::io_context& loop_;
  Listeners listeners_;
  const GrpcConfig grpc_config_;
  TlsConfig tls_;
  ServerOptions options_;
  Routes routes_;
  GrpcServices services_;
  std::optional<HttpServer> http_;
  std::unique_ptr<GrpcServer> grpc_;
  std::optional<Acceptor> grpc_acceptor_;
};

}  // namespace graphtap
