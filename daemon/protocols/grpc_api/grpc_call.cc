#include "daemon/protocols/grpc_api/grpc_call.h"

#include <grpc/byte_buffer.h>

#include <absl/container/inlined_vector.h>

#include "base/shortage.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/clock.h"
#include "http/inflate.h"
#include "http/request_id.h"

namespace graphtap {
namespace {

absl::string_view ViewOf(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

grpc_slice SliceOf(std::string bytes) {
  constexpr size_t kWorthOwning = 4 * kKiB;
  if (bytes.size() < kWorthOwning) return grpc_slice_from_copied_buffer(bytes.data(), bytes.size());
  auto* const owned = new std::string(std::move(bytes));
  return grpc_slice_new_with_user_data(
      owned->data(), owned->size(), [](void* text) { delete static_cast<std::string*>(text); },
      owned);
}

// The message travels in metadata, of which clients accept only a few KiB.
std::string StatusText(const absl::Status& status) {
  constexpr size_t kMaxBytes = 1024;
  return ToValidUtf8(status.message().substr(0, kMaxBytes)) +
         (status.message().size() > kMaxBytes ? "...TRUNCATED" : "");
}

absl::Duration TimeUntil(gpr_timespec deadline) {
  if (deadline.tv_sec == INT64_MAX) return absl::InfiniteDuration();
  const gpr_timespec left = gpr_time_sub(deadline, gpr_now(deadline.clock_type));
  return absl::Seconds(left.tv_sec) + absl::Nanoseconds(left.tv_nsec);
}

absl::Status ServerStopping() { return absl::UnavailableError("The server is stopping."); }

}  // namespace

void GrpcCall::AwaitNew(GrpcCallContext* context) {
  const auto call = std::make_shared<GrpcCall>(context);
  grpc_call_details_init(&call->details_);
  call->arrival_.owner = call;
  call->arrival_.is_pending = true;
  grpc_server_request_call(context->server, &call->call_, &call->details_, &call->metadata_,
                           context->queue, context->queue, &call->arrival_);
}

void GrpcCall::Resume(void* tag, bool has_succeeded) {
  Operation& operation = *static_cast<Operation*>(tag);
  operation.is_pending.exchange(false);
  const std::shared_ptr<GrpcCall> call = std::move(operation.owner);
  (*call.*operation.resume)(has_succeeded);
}

GrpcCall::~GrpcCall() {
  SetBufferedBytes(0);
  grpc_call_details_destroy(&details_);
  grpc_metadata_array_destroy(&metadata_);
  if (call_ != nullptr) grpc_call_unref(call_);
}

void GrpcCall::Begin(Operation& operation, std::span<const grpc_op> batch) {
  operation.owner = shared_from_this();
  operation.is_pending = true;
  // This fails only for a batch that breaks the library's rules, whatever the caller does.
  if (grpc_call_start_batch(call_, batch.data(), batch.size(), &operation, nullptr) != GRPC_CALL_OK)
    std::abort();
}

void GrpcCall::OnArrived(bool has_succeeded) {
  if (!has_succeeded) return;  // The server is shutting down.
  AwaitNew(&context_);
  head_.path = std::string(ViewOf(details_.method));
  for (const grpc_metadata& entry : std::span(metadata_.metadata, metadata_.count)) {
    const absl::string_view key = ViewOf(entry.key);
    if (key == "authorization") head_.authorization = std::string(ViewOf(entry.value));
    if (key == "origin") head_.origin = std::string(ViewOf(entry.value));
    if (key == "x-request-id") head_.request_id = std::string(ViewOf(entry.value));
  }
  context_.open.insert(shared_from_this());
  grpc_op close{GRPC_OP_RECV_CLOSE_ON_SERVER};
  close.data.recv_close_on_server.cancelled = &was_cancelled_;
  Begin(close_, {&close, 1});
  if (const absl::Status status = TakeSlot(); !status.ok()) return End(status);
  Read();
}

absl::Status GrpcCall::TakeSlot() {
  RETURN_IF_ERROR(CheckRequestId(head_.request_id));
  ASSIGN_OR_RETURN(method_, context_.handler.Admit(head_));
  size_t& count = method_->is_health_check ? context_.health_checks : context_.other_calls;
  const size_t limit = context_.options.limits.max_connections;
  if (count >= limit) {
    return absl::UnavailableError(
        absl::StrCat("The limit is ", limit, " calls at once, by http.max_connections."));
  }
  slot_ = &count;
  ++count;
  return absl::OkStatus();
}

void GrpcCall::Read() {
  phase_ = Phase::kReading;
  // A stream may rightly be quiet for long.
  if (method_->kind != GrpcMethod::Kind::kStream)
    read_deadline_ = SystemClock().Elapsed() + context_.options.limits.client_timeout;
  grpc_op receive{GRPC_OP_RECV_MESSAGE};
  receive.data.recv_message.recv_message = &received_;
  Begin(read_, {&receive, 1});
}

void GrpcCall::OnRead(bool has_succeeded) {
  const absl::Cleanup release = [this] {
    grpc_byte_buffer_destroy(std::exchange(received_, nullptr));
  };
  if (phase_ != Phase::kReading) return;
  if (!has_succeeded) return End(absl::CancelledError("The message did not arrive."));
  if (received_ == nullptr) {
    const bool is_stream = method_->kind == GrpcMethod::Kind::kStream;
    return End(is_stream ? absl::OkStatus() : InvalidArgument("The call has no message."));
  }
  absl::StatusOr<std::string> message = CatchShortage([this] { return TakeMessage(); });
  if (!message.ok()) return End(message.status());
  if (method_->kind == GrpcMethod::Kind::kWatch) watched_message_ = *message;
  Handle(*std::move(message));
}

absl::StatusOr<std::string> GrpcCall::TakeMessage() {
  const HttpLimits& limits = context_.options.limits;
  const grpc_slice_buffer& slices = received_->data.raw.slice_buffer;
  std::string message;
  message.reserve(slices.length);
  for (const grpc_slice& slice : std::span(slices.slices, slices.count))
    absl::StrAppend(&message, ViewOf(slice));
  if (received_->data.raw.compression != GRPC_COMPRESS_NONE) {
    absl::StatusOr<std::string> plain = Inflate(message, limits.max_body_bytes);
    if (absl::IsOutOfRange(plain.status()))
      return absl::ResourceExhaustedError(plain.status().message());
    ASSIGN_OR_RETURN(message, std::move(plain));
  }
  SetBufferedBytes(message.size());
  if (message.empty() || *context_.options.buffered_bytes <= limits.max_buffered_bytes)
    return message;
  return absl::ResourceExhaustedError("Other requests have used up http.max_buffered_bytes.");
}

void GrpcCall::Handle(std::string message) {
  // The token may have been replaced since the call began.
  if (const auto method = context_.handler.Admit(head_); !method.ok()) return End(method.status());
  phase_ = Phase::kHandling;
  GrpcRequest request{std::move(message), head_.request_id, !head_.request_id.empty(),
                      TimeUntil(details_.deadline), shared_from_this()};
  if (request.id.empty()) {
    request.id = NewRequestId();
  } else if (method_->kind == GrpcMethod::Kind::kStream) {
    const std::string number = absl::StrCat("-", ++messages_read_);
    request.id = request.id.substr(0, kMaxRequestIdBytes - number.size()) + number;
    request.is_id_given = false;
  }
  method_->handle(std::move(request));
}

void GrpcCall::Respond(const absl::Status& status, std::string message, const std::string& id) {
  if (!status.ok()) return Write(std::nullopt, status, id);
  if (method_->kind == GrpcMethod::Kind::kUnary) return Write(std::move(message), status, id);
  if (method_->kind == GrpcMethod::Kind::kWatch) {
    // A watch is answered at once, and so on the server's thread.
    if (last_reply_ == message) {
      phase_ = Phase::kWatching;
      return;
    }
    last_reply_ = message;
  }
  Write(std::move(message), std::nullopt, "");
}

// Ends a call whose handler has no message.
void GrpcCall::End(const absl::Status& status) {
  phase_ = Phase::kEnding;
  Write(std::nullopt, status, "");
}

void GrpcCall::Write(std::optional<std::string> message, const std::optional<absl::Status>& status,
                     const std::string& id) {
  constexpr double kBytesThatEarnASecond = 64 * kKiB;
  const size_t size = message ? message->size() : 0;
  SetBufferedBytes(size);
  write_deadline_seconds_ =
      absl::ToDoubleSeconds(SystemClock().Elapsed() + context_.options.limits.client_timeout) +
      static_cast<double>(size) / kBytesThatEarnASecond;

  absl::InlinedVector<grpc_op, 3> batch;
  if (!has_sent_metadata_) {
    has_sent_metadata_ = true;
    id_metadata_ = {grpc_slice_from_static_string("x-request-id"), SliceOf(id)};
    batch.push_back({GRPC_OP_SEND_INITIAL_METADATA});
    batch.back().data.send_initial_metadata = {id.empty() ? 0U : 1U, &id_metadata_};
  }
  if (message) {
    grpc_slice slice = SliceOf(*std::move(message));
    sending_ = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    batch.push_back({GRPC_OP_SEND_MESSAGE});
    batch.back().data.send_message = {sending_};
  }
  if (status) {
    has_sent_status_ = true;
    status_text_ = SliceOf(StatusText(*status));
    batch.push_back({GRPC_OP_SEND_STATUS_FROM_SERVER});
    batch.back().data.send_status_from_server = {0, nullptr,
                                                 static_cast<grpc_status_code>(status->code()),
                                                 status->ok() ? nullptr : &status_text_};
  }
  Begin(write_, batch);
}

void GrpcCall::OnWritten(bool has_succeeded) {
  write_deadline_seconds_ = HUGE_VAL;
  SetBufferedBytes(0);
  grpc_byte_buffer_destroy(std::exchange(sending_, nullptr));
  grpc_slice_unref(std::exchange(id_metadata_.value, grpc_empty_slice()));
  grpc_slice_unref(std::exchange(status_text_, grpc_empty_slice()));
  if (has_sent_status_ || !has_succeeded || is_abandoned_) {
    phase_ = Phase::kEnding;
  } else if (method_->kind == GrpcMethod::Kind::kWatch) {
    phase_ = Phase::kWatching;
  } else if (context_.is_draining) {
    End(ServerStopping());
  } else {
    Read();
  }
}

void GrpcCall::OnClosed(bool /*has_succeeded*/) {
  is_abandoned_ = was_cancelled_ != 0;
  if (slot_ != nullptr) --*slot_;
  context_.open.erase(shared_from_this());
}

void GrpcCall::Sweep(absl::Duration now) {
  if (absl::ToDoubleSeconds(now) > write_deadline_seconds_) {
    grpc_call_cancel(call_, nullptr);
  } else if (phase_ == Phase::kReading && now > read_deadline_) {
    End(absl::DeadlineExceededError("The message came too slowly for http.client_timeout."));
  } else if (phase_ == Phase::kReading && context_.is_draining &&
             method_->kind != GrpcMethod::Kind::kUnary) {
    End(ServerStopping());
  } else if (phase_ == Phase::kWatching) {
    // Its last reply tells the watcher that the server is stopping.
    Handle(watched_message_);
    if (phase_ == Phase::kWatching && context_.is_draining) End(ServerStopping());
  }
}

void GrpcCall::SetBufferedBytes(size_t bytes) {
  if (bytes != buffered_bytes_) *context_.options.buffered_bytes += bytes - buffered_bytes_;
  buffered_bytes_ = bytes;
}

}  // namespace graphtap
