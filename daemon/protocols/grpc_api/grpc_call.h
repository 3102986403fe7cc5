#pragma once

#include <grpc/grpc.h>

#include <span>

#include <absl/container/flat_hash_set.h>

#include "daemon/protocols/grpc_api/grpc_handler.h"
#include "graphtap/base/mutex.h"
#include "http/server.h"

namespace graphtap {

class GrpcCall;

// What a server's calls share. Only the server's thread may use what is not atomic or guarded.
struct GrpcCallContext {
  const GrpcHandler& handler;
  const ServerOptions options;
  grpc_server* server = nullptr;
  grpc_completion_queue* queue = nullptr;
  std::atomic<bool> is_draining = false;

  absl::flat_hash_set<std::shared_ptr<GrpcCall>> open;

  bool is_closed = false;  // The queue takes no more operations.

  // These are counted apart, so that callers with no token cannot crowd out the others' calls.
  size_t watches = 0;
  size_t health_checks = 0;
  size_t other_calls = 0;

  // What is to be done once the messages that have already arrived are handled.
  std::vector<std::function<void()>> deferred;
  const Defer defer = [this](std::function<void()> action) {
    deferred.push_back(std::move(action));
  };

  // The calls whose replies wait for the server's thread. The first of them has woken it.
  Mutex mutex;
  std::vector<std::shared_ptr<GrpcCall>> answered ABSL_GUARDED_BY(mutex);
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

  // Starts to look out for a cancellation, applies the timeouts, and repeats a watch. Call it many
  // times a second.
  void Sweep(absl::Duration now);

 private:
  // A batch of operations that the library is working on. Its address is the tag.
  struct Operation {
    void (GrpcCall::*resume)(bool has_succeeded);
    std::shared_ptr<GrpcCall> owner;

    // Tells a thread sanitizer, which cannot see into the library, that one thread hands over here.
    std::atomic<bool> is_pending = false;
  };

  enum class Phase : uint8_t { kReading, kHandling, kWriting, kWatching, kEnding };

  void Begin(Operation& operation, std::span<const grpc_op> batch);
  void OnArrived(bool has_succeeded);
  void OnRead(bool has_succeeded);
  void OnAnswered(bool has_succeeded);
  void OnWritten(bool has_succeeded);
  void OnClosed(bool has_succeeded);

  absl::Status TakeSlot();
  void Read();
  absl::StatusOr<std::string> TakeMessage();
  void Handle(std::string message);
  void SendReply();
  void Watch();
  void End(const absl::Status& status);
  void Write(std::optional<std::string> message, const std::optional<absl::Status>& status,
             const std::string& id);
  grpc_op AwaitCloseWith(const Operation& operation);
  bool MakeRoom(absl::Duration least_stall);
  void SetBufferedBytes(size_t bytes);

  GrpcCallContext& context_;
  grpc_call* call_ = nullptr;
  grpc_call_details details_{};
  grpc_metadata_array metadata_{};
  GrpcHead head_;
  const GrpcMethod* method_ = nullptr;
  size_t* slot_ = nullptr;  // The count in the context that includes this call.
  Phase phase_ = Phase::kReading;
  absl::Duration deadline_;  // Of the phase, unless the handler has the message.
  absl::Duration writing_since_;
  int64_t messages_read_ = 0;
  int was_cancelled_ = 0;
  std::atomic<bool> is_abandoned_ = false;

  Operation arrival_{&GrpcCall::OnArrived};
  Operation read_{&GrpcCall::OnRead};
  Operation answer_{&GrpcCall::OnAnswered};
  Operation write_{&GrpcCall::OnWritten};
  Operation close_{&GrpcCall::OnClosed};
  const Operation* close_awaited_by_ = nullptr;
  grpc_byte_buffer* received_ = nullptr;
  std::string watched_message_;

  // Respond() leaves these for the server's thread.
  absl::Status reply_status_;
  std::string reply_;
  std::string reply_id_;

  std::optional<std::string> last_reply_;  // Of a watch.
  bool has_sent_metadata_ = false;
  bool has_sent_status_ = false;
  size_t buffered_bytes_ = 0;
  grpc_byte_buffer* sending_ = nullptr;
  grpc_metadata id_metadata_{};
  grpc_slice status_text_{};
};

}  // namespace graphtap
