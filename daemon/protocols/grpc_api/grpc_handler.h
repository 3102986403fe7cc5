// What the gRPC server needs of the services, and gives them.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>
#include <absl/time/time.h>

namespace graphtap {

// The start of a call. Metadata that was not sent is empty.
struct GrpcHead {
  std::string path;  // "/PACKAGE.SERVICE/METHOD".
  std::string authorization;
  std::string origin;
  std::string request_id;
  std::string header_lines;  // As in HttpRequest, without binary metadata.
};

// Where the reply to one message goes.
class GrpcResponder {
 public:
  virtual ~GrpcResponder() = default;

  // Sends `message` if `status` is OK, and otherwise ends the call with the error. Call it once, on
  // any thread. An `id` that is not empty is sent back as x-request-id.
  virtual void Respond(const absl::Status& status, std::string message, const std::string& id) = 0;

  // This is set once the caller has cancelled or gone, or its deadline has passed.
  virtual const std::atomic<bool>& is_abandoned() const = 0;
};

// Runs a function on the server's thread, once the messages that have already arrived are handled.
using Defer = std::function<void(std::function<void()>)>;

// One message of a call.
struct GrpcRequest {
  std::string message;
  std::string id;            // The server makes one up if the caller did not.
  bool is_id_given = false;  // The caller gave it to this very message.
  absl::Duration timeout;    // What is left of the caller's deadline.
  std::shared_ptr<GrpcResponder> responder;
  const Defer* defer;              // Only the server's thread may call it.
  absl::string_view header_lines;  // They last as long as the responder.
};

struct GrpcMethod {
  enum class Kind : uint8_t {
    kUnary,
    kStream,  // Each message gets one reply, and then the next is read.
    kWatch,   // The one message is handled again and again, and each reply that differs is sent.
  };

  // This runs on the server's thread, which it must not block.
  std::function<void(GrpcRequest)> handle;
  Kind kind = Kind::kUnary;
  bool is_health_check = false;  // It is open to everyone.
  bool has_tensors = false;      // If not, its messages must be small.
};

class GrpcHandler {
 public:
  virtual ~GrpcHandler() = default;

  // Returns the method, if there is one and the caller may use it. It is asked before each message
  // is read, and again before it is handled.
  virtual absl::StatusOr<const GrpcMethod*> Admit(const GrpcHead& head) const = 0;
};

}  // namespace graphtap
