#include "daemon/system/admin_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "base/status.h"

namespace graphtap {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Protocol = asio::local::stream_protocol;

constexpr int64_t kMaxConnections = 16;
constexpr std::chrono::seconds kClientTimeout(5);
constexpr std::chrono::milliseconds kAcceptRetryDelay(50);

bool MayControl(Protocol::socket& socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == geteuid());
}

}  // namespace

struct AdminServer::State {
  Protocol::acceptor acceptor;
  asio::steady_timer retry;
  std::shared_ptr<const Handler> handler;  // Its use count tells how many connections are open.
};

class AdminServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Protocol::socket socket, std::shared_ptr<const Handler> handler)
      : socket_(std::move(socket)), timer_(socket_.get_executor()), handler_(std::move(handler)) {}

  void Read() {
    LimitTime();
    bytes_.resize(kMaxAdminRequestBytes);
    asio::async_read(socket_, asio::buffer(bytes_),
                     [self = shared_from_this()](const error_code& error, size_t size) {
                       self->timer_.cancel();
                       self->bytes_.resize(size);
                       if (error == asio::error::eof) self->Handle();
                     });
  }

 private:
  void LimitTime() {
    timer_.expires_after(kClientTimeout);
    timer_.async_wait([self = shared_from_this()](error_code error) {
      if (!error) std::ignore = self->socket_.close(error);
    });
  }

  void Handle() {
    const Respond respond = [self = shared_from_this()](const absl::Status& status,
                                                        proto::AdminReply reply) {
      reply.set_code(static_cast<int>(status.code()));
      if (!status.ok()) reply.set_message(std::string(status.message()));
      self->bytes_ = reply.SerializeAsString();
      asio::post(self->timer_.get_executor(), [self] { self->Write(); });
    };
    proto::AdminRequest request;
    if (!request.ParseFromString(bytes_))
      return respond(InvalidArgument("that is no admin request"), {});
    if (request.command() != proto::AdminRequest::STATUS && !MayControl(socket_))
      return respond(absl::PermissionDeniedError("only root and the daemon's own user may do that"),
                     {});
    (*handler_)(request, respond);
  }

  void Write() {
    LimitTime();
    asio::async_write(socket_, asio::buffer(bytes_),
                      [self = shared_from_this()](error_code error, size_t) {
                        self->timer_.cancel();
                        std::ignore = self->socket_.close(error);
                      });
  }

  Protocol::socket socket_;
  asio::steady_timer timer_;
  const std::shared_ptr<const Handler> handler_;
  std::string bytes_;
};

AdminServer::AdminServer(asio::io_context& loop, Handler handler)
    : state_(new State{Protocol::acceptor(loop), asio::steady_timer(loop),
                       std::make_shared<Handler>(std::move(handler))}) {}

AdminServer::~AdminServer() = default;

void AdminServer::Serve(Descriptor socket) {
  const bool was_serving = state_->acceptor.is_open();
  // A wait on the old socket then fails, and is soon tried again on the new one.
  state_->acceptor.close();
  state_->acceptor.assign(Protocol(), socket.Release());
  if (!was_serving) Accept();
}

void AdminServer::Accept() {
  state_->acceptor.async_accept([this](const error_code& error, Protocol::socket socket) {
    if (!error) std::make_shared<Connection>(std::move(socket), state_->handler)->Read();
    if (!error && state_->handler.use_count() <= kMaxConnections) return Accept();
    AcceptLater();
  });
}

// Further clients wait in the kernel's queue meanwhile.
void AdminServer::AcceptLater() {
  state_->retry.expires_after(kAcceptRetryDelay);
  state_->retry.async_wait([this](const error_code&) {
    if (state_->handler.use_count() <= kMaxConnections) return Accept();
    AcceptLater();
  });
}

}  // namespace graphtap
