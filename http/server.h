#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <absl/time/time.h>

#include "base/descriptor.h"
#include "http/message.h"
#include "http/tls_context.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace graphtap {

inline constexpr size_t kBytesThatEarnASecond = 64 << 10;

struct HttpLimits {
  uint64_t max_body_bytes = uint64_t{64} << 20;

  // This covers the bodies of all unanswered requests, and the replies that clients have yet to
  // read.
  uint64_t max_buffered_bytes = uint64_t{1} << 30;
  size_t max_connections = 1024;

  // How long a client has to send a request, or to read a reply. Each kBytesThatEarnASecond that it
  // transfers earns it another, but it may never pause for longer than this.
  absl::Duration client_timeout = absl::Seconds(30);
  absl::Duration idle_timeout = absl::Seconds(75);

  bool operator==(const HttpLimits&) const = default;
};

// What a server needs, whether it speaks HTTP/1.1 or gRPC.
struct ServerOptions {
  HttpLimits limits;
  std::shared_ptr<const TlsContext> tls;  // Null for plain connections.

  // What counts towards `limits.max_buffered_bytes`. Servers that share this share that limit.
  std::shared_ptr<std::atomic<uint64_t>> buffered_bytes = std::make_shared<std::atomic<uint64_t>>();
};

// Where one request's reply goes.
class Responder {
 public:
  virtual ~Responder() = default;

  // Sends the reply. Call it once, on any thread.
  virtual void Respond(HttpReply reply) = 0;

  // One thread uses these to continue a reply that is a stream. It should push only while the flow
  // is kReady, so that nothing is queued for a slow client.
  enum class Flow : uint8_t { kBusy, kReady, kClosed };
  virtual Flow flow() const = 0;
  virtual void Push(std::string part) = 0;
  virtual void EndStream() = 0;

  // Returns the client's user, if that is a user of this machine. Call it on the event loop.
  virtual std::optional<uid_t> FindLocalUser() = 0;
};

// Answers requests. It is called on the event loop's thread, which it must not block.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Sees a request before its body is read, and may answer it there and then. Lines that it adds
  // to `headers` go into the reply, whoever makes that.
  virtual std::optional<HttpReply> CheckHead(const HttpRequest& head, bool came_over_loopback,
                                             std::string& headers) = 0;

  // Handles a whole request. It may move the body out of `request`.
  virtual void Handle(HttpRequest& request, std::shared_ptr<Responder> responder) = 0;
};

// HTTP/1.1 on one event loop, whose thread must make every call.
class HttpServer {
 public:
  // Starts to accept on `listeners`. The loop must not run once the server or `handler` is gone.
  HttpServer(boost::asio::io_context& loop, std::vector<Descriptor> listeners,
             const ServerOptions& options, HttpHandler* handler);
  ~HttpServer();

  // See Acceptor::RenewTls().
  void RenewTls(std::shared_ptr<const TlsContext> tls);

  // Stops accepting, closes each connection once its request is answered, and then calls back.
  void Drain(std::function<void()> on_drained);

 private:
  class Connection;
  struct State;

  const std::unique_ptr<State> state_;
};

}  // namespace graphtap
