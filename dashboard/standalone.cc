#include "dashboard/standalone.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

namespace graphtap {
namespace {

class DashboardRoutes final : public HttpHandler {
 public:
  DashboardRoutes(DashboardOptions options, AccessRules access)
      : access_(std::move(access)), dashboard_(std::move(options)) {}

  std::optional<HttpReply> CheckHead(const HttpRequest& head, bool came_over_loopback,
                                     std::string& headers) override {
    if (PathOf(head.target) == "/healthz") return HttpReply{200, "ok\n", "text/plain"};
    return Dashboard::CheckHead(access_, head, came_over_loopback, headers);
  }

  void Handle(HttpRequest& request, std::shared_ptr<Responder> responder) override {
    dashboard_.Handle(access_, request, responder);
  }

 private:
  const AccessRules access_;
  Dashboard dashboard_;
};

}  // namespace

void ServeDashboard(DashboardOptions options, AccessRules access, Descriptor socket,
                    const DashboardTls& tls) {
  boost::asio::io_context loop(1);
  boost::asio::signal_set signals(loop, SIGINT, SIGTERM);
  signals.async_wait([&](const auto& /*error*/, int /*number*/) {
    signals.clear();  // A second one ends the process, should a query be slow to.
    loop.stop();
  });
  DashboardRoutes routes(std::move(options), std::move(access));
  std::vector<Descriptor> sockets;
  sockets.push_back(std::move(socket));
  HttpServer server(loop, std::move(sockets),
                    {{.max_body_bytes = 0, .max_connections = 512}, tls.context}, &routes);

  boost::asio::signal_set hang_ups(loop);
  std::function<void()> await_hang_up = [&] {
    hang_ups.async_wait([&](const auto& /*error*/, int /*number*/) {
      if (std::shared_ptr<const TlsContext> next = tls.renew()) server.RenewTls(std::move(next));
      await_hang_up();
    });
  };
  if (tls.context != nullptr) {
    hang_ups.add(SIGHUP);
    await_hang_up();
  }
  loop.run();
}

}  // namespace graphtap
