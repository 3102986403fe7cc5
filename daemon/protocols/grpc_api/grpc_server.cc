#include "daemon/protocols/grpc_api/grpc_server.h"

#include <grpc/grpc_posix.h>
#include <sys/stat.h>

#include <map>

#include <absl/strings/numbers.h>
#include <absl/synchronization/mutex.h>

#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "daemon/protocols/grpc_api/grpc_call.h"
#include "daemon/protocols/grpc_api/grpc_credentials.h"
#include "graphtap/base/clock.h"
#include "http/request_parser.h"

namespace graphtap {
namespace {

constexpr absl::Duration kCallSweepPeriod = absl::Milliseconds(20);

// A client that has just had a reply may be sending again. For this long after the last call, it
// can still learn that it should go elsewhere.
constexpr absl::Duration kTimeToLeave = absl::Milliseconds(200);

// How many calls the library can hand over before the thread has asked for more.
constexpr int kAwaitedCalls = 32;

// A steady flow of calls must not put off the waking of a worker for long.
constexpr int kMaxEventsBeforeDeferred = 16;

grpc_server* CreateServer(const HttpLimits& limits, const GrpcServer::Arguments& users) {
  const auto as_int = [](auto number) {
    return absl::StrCat(std::min<int64_t>(number, INT_MAX - 1));
  };
  std::map<std::string, std::string> settings(users.begin(), users.end());
  settings.insert(
      {{GRPC_ARG_MAX_CONNECTION_IDLE_MS, as_int(absl::ToInt64Milliseconds(limits.idle_timeout))},
       {GRPC_ARG_MAX_CONCURRENT_STREAMS, as_int(limits.max_connections)},
       {GRPC_ARG_MAX_METADATA_SIZE, as_int(kMaxHeaderBytes)},
       {GRPC_ARG_ENABLE_CHANNELZ, "0"}});
  settings[GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH] = as_int(limits.max_body_bytes);
  // The library would inflate a message whole, and only then look at its size.
  settings[GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION] = as_int(0);

  std::vector<grpc_arg> arguments;
  for (auto& [key, text] : settings) {
    grpc_arg& argument =
        arguments.emplace_back(grpc_arg{GRPC_ARG_INTEGER, const_cast<char*>(key.c_str())});
    if (absl::SimpleAtoi(text, &argument.value.integer)) continue;
    argument.type = GRPC_ARG_STRING;
    argument.value.string = text.data();
  }
  // This bounds the messages that are still arriving, which only the library can see.
  grpc_resource_quota* const quota = grpc_resource_quota_create("graphtap");
  grpc_resource_quota_resize(quota, 2 * limits.max_buffered_bytes + 64 * kMiB);
  arguments.push_back({GRPC_ARG_POINTER, const_cast<char*>(GRPC_ARG_RESOURCE_QUOTA)});
  arguments.back().value.pointer = {quota, grpc_resource_quota_arg_vtable()};

  const grpc_channel_args all = {arguments.size(), arguments.data()};
  grpc_server* const server = grpc_server_create(&all, nullptr);
  grpc_resource_quota_unref(quota);
  return server;
}

ino_t InodeOf(int descriptor) {
  struct stat info{};
  return fstat(descriptor, &info) == 0 ? info.st_ino : 0;
}

}  // namespace

class GrpcServer::Impl {
 public:
  Impl(const GrpcHandler* handler, const ServerOptions& options, const Arguments& arguments)
      : context_{*handler, options} {
    // Debian builds Abseil with a check for deadlocks, for which each lock takes a global one.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc_init();
    context_.queue = grpc_completion_queue_create_for_next(nullptr);
    context_.server = CreateServer(options.limits, arguments);
    grpc_server_register_completion_queue(context_.server, context_.queue, nullptr);
    grpc_server_start(context_.server);
    for (int i = 0; i < kAwaitedCalls; ++i) GrpcCall::AwaitNew(&context_);
  }

  ~Impl() {
    Drain(nullptr);
    grpc_server_cancel_all_calls(context_.server);
    if (thread_.joinable()) {
      thread_.join();
    } else {
      Run();
    }
    context_.is_closed = true;
    context_.open.clear();
    {
      const MutexLock lock(context_.mutex);
      context_.answered.clear();
    }
    grpc_server_destroy(context_.server);
    grpc_completion_queue_shutdown(context_.queue);
    while (HandleEvent(gpr_inf_future(GPR_CLOCK_MONOTONIC))) continue;
    grpc_completion_queue_destroy(context_.queue);
    grpc_shutdown_blocking();
  }

  absl::Status Start() {
    return StartThread(thread_, [this] { Run(); });
  }

  void AddConnection(Descriptor socket) {
    // The library does not say when it closes a socket, but the descriptor then has another inode.
    const size_t limit = context_.options.limits.max_connections;
    if (inodes_.size() >= limit)
      std::erase_if(inodes_,
                    [](const auto& entry) { return InodeOf(entry.first) != entry.second; });
    if (inodes_.size() >= limit) return;
    inodes_[socket.get()] = InodeOf(socket.get());
    grpc_server_credentials* const none = grpc_insecure_server_credentials_create();
    grpc_server_add_channel_from_fd(context_.server, socket.Release(), none);
    grpc_server_credentials_release(none);
  }

  void Drain(std::function<void()> on_drained) {
    if (context_.is_draining) return;
    on_drained_ = std::move(on_drained);
    context_.is_draining = true;
    grpc_server_shutdown_and_notify(context_.server, context_.queue, this);
  }

 private:
  // Returns whether an operation completed by the deadline.
  bool HandleEvent(gpr_timespec deadline) {
    const grpc_event event = grpc_completion_queue_next(context_.queue, deadline, nullptr);
    if (event.type == GRPC_OP_COMPLETE && event.tag == this) {
      has_shut_down_ = true;
    } else if (event.type == GRPC_OP_COMPLETE) {
      GrpcCall::Resume(event.tag, event.success != 0);
    }
    return event.type == GRPC_OP_COMPLETE;
  }

  void RunDeferred() {
    if (context_.deferred.empty()) return;
    for (int i = 0; i < kMaxEventsBeforeDeferred; ++i) {
      if (!HandleEvent(gpr_inf_past(GPR_CLOCK_MONOTONIC))) break;
    }
    for (const std::function<void()>& action : std::exchange(context_.deferred, {})) action();
  }

  void Run() {
    const gpr_timespec period =
        gpr_time_from_millis(absl::ToInt64Milliseconds(kCallSweepPeriod), GPR_TIMESPAN);
    absl::Duration next_sweep;
    while (!has_shut_down_) {
      // An idle server sleeps. Drain() wakes it, by failing the calls that it awaits.
      const bool is_idle = context_.open.empty() && !context_.is_draining;
      HandleEvent(is_idle ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                          : gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), period));
      RunDeferred();
      const absl::Duration now = SystemClock().Elapsed();
      if (is_idle || !context_.is_draining || !context_.open.empty()) busy_at_ = now;
      if (now < next_sweep) continue;
      next_sweep = now + kCallSweepPeriod;
      for (const auto& call : std::vector(context_.open.begin(), context_.open.end()))
        call->Sweep(now);
      if (now - busy_at_ >= kTimeToLeave) grpc_server_cancel_all_calls(context_.server);
    }
    if (context_.is_draining && on_drained_) on_drained_();
  }

  GrpcCallContext context_;
  std::map<int, ino_t> inodes_;       // Of the sockets that the library was given, by descriptor.
  std::function<void()> on_drained_;  // This is set before `context_.is_draining` is.

  // Only the server's thread uses these two.
  absl::Duration busy_at_;
  bool has_shut_down_ = false;

  std::thread thread_;
};

// A client can make the library write to stderr as often as it likes, and that write may block.
void GrpcServer::PrepareEnvironment() { setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0); }

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const GrpcHandler* handler,
                                                              const ServerOptions& options,
                                                              const Arguments& arguments) {
  auto impl = std::make_unique<Impl>(handler, options, arguments);
  RETURN_IF_ERROR(impl->Start());
  return std::unique_ptr<GrpcServer>(new GrpcServer(std::move(impl)));
}

GrpcServer::GrpcServer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
GrpcServer::~GrpcServer() = default;

void GrpcServer::AddConnection(Descriptor socket) { impl_->AddConnection(std::move(socket)); }
void GrpcServer::Drain(std::function<void()> on_drained) { impl_->Drain(std::move(on_drained)); }

}  // namespace graphtap
