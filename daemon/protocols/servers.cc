#include "daemon/protocols/servers.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "daemon/system/log.h"
#include "daemon/system/process.h"
#include "daemon/system/systemd.h"
#include "graphtap/proto/admin.pb.h"

namespace graphtap {
namespace {

// With TLS, a connection also has the two ends of its relay.
size_t DescriptorsOfAConnection(bool has_tls) { return has_tls ? 3 : 1; }

}  // namespace

absl::StatusOr<Listeners> Listeners::Open(const Config& config) {
  Listeners all;
  ASSIGN_OR_RETURN(all.http, TakeActivatedSockets());
  all.are_activated = !all.http.empty();
  if (!all.are_activated && config.listen) {
    ASSIGN_OR_RETURN(all.http.emplace_back(), Listen(*config.listen));
  }
  for (const Descriptor& socket : all.http)
    RETURN_IF_ERROR(CheckExposure(config, all.http_addresses.emplace_back(AddressOf(socket))));
  if (config.grpc.listen) {
    ASSIGN_OR_RETURN(all.grpc.emplace_back(), Listen(*config.grpc.listen));
    all.grpc_address = AddressOf(all.grpc.back());
  }
  if (!config.grpc.socket.empty()) {
    all.grpc_file = std::make_unique<SocketFile>(config.grpc.socket, "the gRPC socket");
    ASSIGN_OR_RETURN(all.grpc.emplace_back(), all.grpc_file->Listen());
  }
  return all;
}

Servers::Servers(boost::asio::io_context& loop, const Catalog* catalog, const Config& config,
                 Listeners listeners, std::function<void(proto::DaemonStatus&)> describe)
    : loop_(loop),
      listeners_(std::move(listeners)),
      grpc_config_(config.grpc),
      tls_(config.tls),
      options_{config.http},
      routes_(catalog, config, std::move(describe)),
      services_(catalog, config) {
  const size_t descriptors = RaiseDescriptorLimit(config.jobs.size());
  if (listeners_.is_empty()) return;
  const size_t room =
      descriptors / ((listeners_.http.empty() ? 0 : DescriptorsOfAConnection(tls_.covers_http)) +
                     (listeners_.grpc.empty() ? 0 : DescriptorsOfAConnection(tls_.covers_grpc)));
  if (room >= options_.limits.max_connections) return;
  Log(Severity::kWarning,
      absl::StrCat("the limit on open files leaves room for ", room, " connections"));
  options_.limits.max_connections = room;
}

ServerOptions Servers::OptionsFor(bool has_tls) const {
  return {options_.limits, has_tls ? tls_.context : nullptr, options_.buffered_bytes};
}

absl::Status Servers::Start() {
  if (!listeners_.http.empty())
    http_.emplace(loop_, std::move(listeners_.http), OptionsFor(tls_.covers_http), &routes_);
  for (const ListenAddress& address : listeners_.http_addresses)
    Log(Severity::kInfo,
        absl::StrCat("listening on ", tls_.covers_http ? "https://" : "http://", address.text));
  if (listeners_.grpc.empty()) return absl::OkStatus();

  const ServerOptions options = OptionsFor(tls_.covers_grpc);
  ASSIGN_OR_RETURN(grpc_, GrpcServer::Start(&services_, options, grpc_config_.channel_arguments));
  grpc_acceptor_.emplace(loop_, std::move(listeners_.grpc),
                         Acceptor::Options{options.tls, "h2", options.limits.client_timeout,
                                           options.limits.max_connections},
                         [this](AcceptedConnection connection) {
                           grpc_->AddConnection(std::move(connection.socket));
                         });
  proto::DaemonStatus status;
  Describe(status);
  for (const std::string& address : status.grpc_listen())
    Log(Severity::kInfo,
        absl::StrCat("listening for gRPC on ", address, tls_.covers_grpc ? ", with TLS" : ""));
  return absl::OkStatus();
}

absl::Status Servers::CheckExposure(const Config& next) const {
  for (const ListenAddress& address : listeners_.http_addresses)
    RETURN_IF_ERROR(graphtap::CheckExposure(next, address));
  return absl::OkStatus();
}

void Servers::Reconfigure(const Config& config) {
  routes_.SetAccess(config);
  services_.SetAccess(config);
  tls_ = config.tls;
  if (http_) http_->RenewTls(tls_.context);
  if (grpc_acceptor_) grpc_acceptor_->RenewTls(tls_.context);
}

void Servers::Drain(std::function<void()> on_drained) {
  // Each server holds one share, and so does this function.
  const auto shares = std::make_shared<int>(1 + (http_ ? 1 : 0) + (grpc_acceptor_ ? 1 : 0));
  const auto release = [shares, on_drained = std::move(on_drained)] {
    if (--*shares == 0) on_drained();
  };
  if (http_) http_->Drain(release);
  if (grpc_acceptor_) {
    grpc_acceptor_->Stop();
    grpc_->Drain([this, release] {
      boost::asio::post(loop_, [this, release] { grpc_acceptor_->AwaitFlushed(release); });
    });
  }
  release();
}

void Servers::Describe(proto::DaemonStatus& status) const {
  for (const ListenAddress& address : listeners_.http_addresses) status.add_listen(address.text);
  if (listeners_.grpc_address) status.add_grpc_listen(listeners_.grpc_address->text);
  if (listeners_.grpc_file != nullptr) status.add_grpc_listen("unix:" + grpc_config_.socket);
}

}  // namespace graphtap
