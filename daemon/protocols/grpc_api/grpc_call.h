#pragma once

#include <grpc/grpc.h>

#include <cmath>
#include <set>
#include <span>

#include "daemon/protocols/grpc_api/grpc_handler.h"
#include "http/server.h"

namespace graphtap {

class GrpcCall;

// What a server's calls share. Only the server's thread may use `open` and the counts.
struct GrpcCallContext {
  const GrpcHandler& handler;
  const ServerOptions options;
  grpc_server* server = nullptr;
  grpc_completion_queue* queue = nullptr;
  std::atomic<bool> is_draining = false;

  std::set<std::shared_ptr<GrpcCall>> open;

  // Health checks are counted apart, so that callers with no token cannot crowd out the others.
  size_t health_checks = 0;
  size_t other_calls = 0;
};

// One call, from its metadata to its status. It reads a message, waits for the handler, and writes
// the reply. Apart from GrpcResponder's methods, all of it runs on the server's thread.
class GrpcCall final : public GrpcResponder, public std::enable_shared_from_this<GrpcCall> {
 public:
  // Asks the library for one more call. `context` must outlive it.
  static void AwaitNew(GrpcCallContext* context);

  // Goes on with the call whose operation has completed. The arguments are from the queue's event.
  static void Resume(void* tag, bool has_succeeded);

  explicit GrpcCall(GrpcCallContext* context) : context_(*context) {}
  ~GrpcCall() override;

  void Respond(const absl::Status& status, std::string message, const std::string& id) override;
  const std::atomic<bool>& is_abandoned() const override { return is_abandoned_; }

  // Applies the timeouts, and repeats a watch. Call it several times a second.
  void Sweep(absl::Duration now);

 private:
  // A batch of operations that the library is working on. Its address is the tag.
  struct Operation {
    void (GrpcCall::*resume)(bool has_succeeded);
    std::shared_ptr<GrpcCall> owner;

    // Tells a thread sanitizer, which cannot see into the library, that one thread hands over here.
    std::atomic<bool> is_pending = false;
  };

  enum class Phase : uint8_t { kReading, kHandling, kWatching, kEnding };

  void Begin(Operation& operation, std::span<const grpc_op> batch);
  void OnArrived(bool has_succeeded);
  void OnRead(bool has_succeeded);
  void OnWritten(bool has_succeeded);
  void OnClosed(bool has_succeeded);

  absl::Status TakeSlot();
  void Read();
  absl::StatusOr<std::string> TakeMessage();
  void Handle(std::string message);
  void End(const absl::Status& status);
  void Write(std::optional<std::string> message, const std::optional<absl::Status>& status,
             const std::string& id);
  void SetBufferedBytes(size_t bytes);

  GrpcCallContext& context_;
  grpc_call* call_ = nullptr;
  grpc_call_details details_{};
  grpc_metadata_array metadata_{};
  GrpcHead head_;
  const GrpcMethod* method_ = nullptr;
  size_t* slot_ = nullptr;  // The count in the context that includes this call.
  Phase phase_ = Phase::kReading;
  absl::Duration read_deadline_ = absl::InfiniteDuration();
  int64_t messages_read_ = 0;
  int was_cancelled_ = 0;
  std::atomic<bool> is_abandoned_ = false;

  Operation arrival_{&GrpcCall::OnArrived};
  Operation read_{&GrpcCall::OnRead};
  Operation write_{&GrpcCall::OnWritten};
  Operation close_{&GrpcCall::OnClosed};
  grpc_byte_buffer* received_ = nullptr;
  std::string watched_message_;

  // While the handler has a message, these belong to whichever thread responds.
  std::optional<std::string> last_reply_;  // Of a watch.
  bool has_sent_metadata_ = false;
  bool has_sent_status_ = false;
  size_t buffered_bytes_ = 0;
  grpc_byte_buffer* sending_ = nullptr;
  grpc_metadata id_metadata_{};
  grpc_slice status_text_{};
  std::atomic<double> write_deadline_seconds_ = HUGE_VAL;
};

}  // namespace graphtap
