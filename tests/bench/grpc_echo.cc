// A gRPC server that does nothing but send each message back, as fast as the library allows: a
// registered method, with its message read beforehand, and a queue for each thread.
// Usage: grpc_echo ADDRESS:PORT THREADS

#include <grpc/byte_buffer.h>
#include <grpc/grpc.h>

#include <array>
#include <string>
#include <thread>
#include <vector>

#include <absl/synchronization/mutex.h>

#include "daemon/protocols/grpc_api/grpc_credentials.h"

namespace {

struct EchoedCall {
  void Await(grpc_server* server, void* method, grpc_completion_queue* queue) {
    is_answered = false;
    grpc_metadata_array_init(&metadata);
    grpc_server_request_registered_call(server, method, &call, &deadline, &metadata, &message,
                                        queue, queue, this);
  }

  void Answer() {
    is_answered = true;
    std::array<grpc_op, 4> batch = {{{GRPC_OP_SEND_INITIAL_METADATA},
                                     {GRPC_OP_SEND_MESSAGE},
                                     {GRPC_OP_SEND_STATUS_FROM_SERVER},
                                     {GRPC_OP_RECV_CLOSE_ON_SERVER}}};
    batch[0].data.send_initial_metadata = {};
    batch[1].data.send_message = {message};
    batch[2].data.send_status_from_server = {};
    batch[3].data.recv_close_on_server = {&was_cancelled};
    grpc_call_start_batch(call, batch.data(), batch.size(), this, nullptr);
  }

  void Release() {
    grpc_byte_buffer_destroy(message);
    grpc_metadata_array_destroy(&metadata);
    grpc_call_unref(call);
  }

  grpc_call* call = nullptr;
  gpr_timespec deadline{};
  grpc_metadata_array metadata{};
  grpc_byte_buffer* message = nullptr;
  int was_cancelled = 0;
  bool is_answered = false;
};

[[noreturn]] void Echo(grpc_server* server, void* method, grpc_completion_queue* queue) {
  std::vector<EchoedCall> calls(128);
  for (EchoedCall& call : calls) call.Await(server, method, queue);
  while (true) {
    const grpc_event event =
        grpc_completion_queue_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr);
    EchoedCall& call = *static_cast<EchoedCall*>(event.tag);
    if (!call.is_answered && call.message != nullptr) {
      call.Answer();
    } else {
      call.Release();
      call.Await(server, method, queue);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As graphtapd does.
  grpc_init();
  grpc_arg no_statistics{GRPC_ARG_INTEGER, const_cast<char*>(GRPC_ARG_ENABLE_CHANNELZ)};
  no_statistics.value.integer = 0;
  const grpc_channel_args arguments = {1, &no_statistics};
  grpc_server* const server = grpc_server_create(&arguments, nullptr);
  void* const method =
      grpc_server_register_method(server, "/tensorflow.serving.PredictionService/Predict", nullptr,
                                  GRPC_SRM_PAYLOAD_READ_INITIAL_BYTE_BUFFER, 0);
  std::vector<grpc_completion_queue*> queues(std::atoi(argv[2]));
  for (grpc_completion_queue*& queue : queues) {
    queue = grpc_completion_queue_create_for_next(nullptr);
    grpc_server_register_completion_queue(server, queue, nullptr);
  }
  if (grpc_server_add_http2_port(server, argv[1], grpc_insecure_server_credentials_create()) == 0)
    return 1;
  grpc_server_start(server);
  std::vector<std::jthread> threads;
  threads.reserve(queues.size());
  for (grpc_completion_queue* const queue : queues)
    threads.emplace_back(Echo, server, method, queue);
  return 0;
}
