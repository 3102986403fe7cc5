#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <absl/time/time.h>

#include "base/descriptor.h"
#include "http/message.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace graphtap {

struct HttpLimits {
  uint64_t max_body_bytes = uint64_t{64} << 20;

  // For the bodies of all unanswered requests, and all replies that clients have yet to take.
  uint64_t max_buffered_bytes = uint64_t{1} << 30;
  size_t max_connections = 1024;

  // To send a request, or to take a reply. Each 64 KiB that has gone through earns another second,
  // but a client may not pause for longer.
  absl::Duration client_timeout = absl::Seconds(30);
  absl::Duration idle_timeout = absl::Seconds(75);

  bool operator==(const HttpLimits&) const = default;
};

// Where one request's reply goes.
class Responder {
 public:
  virtual ~Responder() = default;

  // Call once, on any thread.
  virtual void Respond(HttpReply reply) = 0;

  // For a reply that is a stream, from one thread. Push only while it is ready, so that a slow
  // client has nothing queued.
  enum class Flow : uint8_t { kBusy, kReady, kClosed };
  virtual Flow flow() const = 0;
  virtual void Push(std::string part) = 0;
  virtual void EndStream() = 0;

  // On the event loop: who is calling, if that is a user of this machine.
  virtual std::optional<uid_t> FindLocalUser() = 0;

  // On the event loop: calls `action` there, once the other requests that are in have been handled.
  virtual void Defer(std::function<void()> action) = 0;
};

// Called on the event loop's thread, which it must not hold up.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Sees a request before its body is read, and may answer it there and then. Lines that it adds
  // to `headers` go into the reply, whoever makes that.
  virtual std::optional<HttpReply> Screen(const HttpRequest& head, bool came_over_loopback,
                                          std::string& headers) = 0;

  // May take the body.
  virtual void Handle(HttpRequest& request, std::shared_ptr<Responder> responder) = 0;
};

// HTTP/1.1 on one event loop, whose thread must make every call.
class HttpServer {
 public:
  // Starts to accept on `listeners`. The loop must not run once the server or `handler` is gone.
  HttpServer(boost::asio::io_context& loop, std::vector<Descriptor> listeners,
             const HttpLimits& limits, HttpHandler* handler);
  ~HttpServer();

  // Stops accepting, closes each connection once its request is answered, and then calls back.
  void Drain(std::function<void()> on_drained);

 private:
  class Connection;
  struct State;

  const std::unique_ptr<State> state_;
};

}  // namespace graphtap
