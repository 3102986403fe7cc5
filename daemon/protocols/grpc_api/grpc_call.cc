#include "daemon/protocols/grpc_api/grpc_call.h"

#include <grpc/byte_buffer.h>

#include <absl/container/inlined_vector.h>
#include <absl/strings/match.h>

#include "base/shortage.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/clock.h"
#include "http/inflate.h"
#include "http/request_id.h"

namespace graphtap {
namespace {

constexpr uint64_t kSmallMessageBytes = 64 * kKiB;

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

absl::Status MessageTooLarge(uint64_t max_bytes) {
  return absl::ResourceExhaustedError("The message is over its limit of " + FormatBytes(max_bytes));
}

// How long a client has to send or read that many bytes. Only the library sees its progress.
absl::Duration TimeToTransfer(uint64_t bytes, const HttpLimits& limits) {
  return limits.client_timeout + absl::Seconds(bytes / kBytesThatEarnASecond);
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
  if (!call->context_.is_closed) (*call.*operation.resume)(has_succeeded);
}

GrpcCall::~GrpcCall() {
  SetBufferedBytes(0);
  grpc_byte_buffer_destroy(received_);
  grpc_byte_buffer_destroy(sending_);
  grpc_slice_unref(id_metadata_.value);
  grpc_slice_unref(status_text_);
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
    if (key != "authorization" && !absl::StrContains(ViewOf(entry.value), '\n') &&
        !absl::EndsWith(key, "-bin"))
      absl::StrAppend(&head_.header_lines, key, ":", ViewOf(entry.value), "\n");
  }
  context_.open.insert(shared_from_this());
  if (const absl::Status status = TakeSlot(); !status.ok()) return End(status);
  Read();
}

absl::Status GrpcCall::TakeSlot() {
  RETURN_IF_ERROR(CheckRequestId(head_.request_id));
  ASSIGN_OR_RETURN(method_, context_.handler.Admit(head_));
  size_t* count = method_->is_health_check ? &context_.health_checks : &context_.other_calls;
  size_t limit = context_.options.limits.max_connections;
  if (method_->kind == GrpcMethod::Kind::kWatch) {
    // A watch never ends, and keeps its connection open, so watches must leave some for others.
    count = &context_.watches;
    limit = (limit + 1) / 2;
  }
  if (*count >= limit) {
    return absl::UnavailableError(
        absl::StrCat("The limit is ", limit, " calls at once, by http.max_connections."));
  }
  slot_ = count;
  ++*count;
  return absl::OkStatus();
}

void GrpcCall::Read() {
  phase_ = Phase::kReading;
  // A stream may rightly be quiet for long.
  const HttpLimits& limits = context_.options.limits;
  deadline_ = method_->kind == GrpcMethod::Kind::kStream
                  ? absl::InfiniteDuration()
                  : SystemClock().Elapsed() +
                        TimeToTransfer(method_->has_tensors ? limits.max_body_bytes : 0, limits);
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
  const uint64_t max_bytes = method_->has_tensors ? limits.max_body_bytes : kSmallMessageBytes;
  if (slices.length > max_bytes) return MessageTooLarge(max_bytes);
  std::string message;
  message.reserve(slices.length);
  for (const grpc_slice& slice : std::span(slices.slices, slices.count))
    absl::StrAppend(&message, ViewOf(slice));
  if (received_->data.raw.compression != GRPC_COMPRESS_NONE) {
    absl::StatusOr<std::string> plain = Inflate(message, max_bytes);
    if (absl::IsOutOfRange(plain.status())) return MessageTooLarge(max_bytes);
    ASSIGN_OR_RETURN(message, std::move(plain));
  }
  SetBufferedBytes(message.size());
  if (message.empty() || MakeRoom(/*least_stall=*/absl::Seconds(1))) return message;
  return absl::ResourceExhaustedError("Other requests have used up http.max_buffered_bytes.");
}

void GrpcCall::Handle(std::string message) {
  // The token may have been replaced since the call began.
  if (const auto method = context_.handler.Admit(head_); !method.ok()) return End(method.status());
  phase_ = Phase::kHandling;
  GrpcRequest request{
      std::move(message), head_.request_id, !head_.request_id.empty(), TimeUntil(details_.deadline),
      shared_from_this(), &context_.defer,  head_.header_lines};
  if (request.id.empty()) {
    request.id = NewRequestId();
  } else if (method_->kind == GrpcMethod::Kind::kStream) {
    const std::string number = absl::StrCat("-", ++messages_read_);
    request.id = request.id.substr(0, kMaxRequestIdBytes - number.size()) + number;
    request.is_id_given = false;
  }
  method_->handle(std::move(request));
}

// The library is much quicker if one thread does all the sending, and many replies share a wake-up.
void GrpcCall::Respond(const absl::Status& status, std::string message, const std::string& id) {
  reply_status_ = status;
  reply_ = std::move(message);
  reply_id_ = id;
  {
    const MutexLock lock(context_.mutex);
    context_.answered.push_back(shared_from_this());
    if (context_.answered.size() > 1) return;
  }
  Begin(answer_, {});  // An empty batch completes at once.
}

void GrpcCall::OnAnswered(bool /*has_succeeded*/) {
  std::vector<std::shared_ptr<GrpcCall>> answered;
  {
    const MutexLock lock(context_.mutex);
    answered.swap(context_.answered);
  }
  for (const std::shared_ptr<GrpcCall>& call : answered) call->SendReply();
}

void GrpcCall::SendReply() {
  if (!reply_status_.ok()) return Write(std::nullopt, reply_status_, reply_id_);
  if (method_->kind == GrpcMethod::Kind::kUnary)
    return Write(std::move(reply_), reply_status_, reply_id_);
  if (method_->kind == GrpcMethod::Kind::kWatch) {
    if (last_reply_ == reply_) {
      Watch();
      // By now the watcher has been told that the server is stopping.
      if (context_.is_draining) End(ServerStopping());
      return;
    }
    last_reply_ = reply_;
  }
  Write(std::move(reply_), std::nullopt, "");
}

void GrpcCall::Watch() {
  constexpr absl::Duration kWatchPeriod = absl::Milliseconds(250);
  phase_ = Phase::kWatching;
  deadline_ = SystemClock().Elapsed() + kWatchPeriod;
}

// Ends a call whose handler has no message.
void GrpcCall::End(const absl::Status& status) { Write(std::nullopt, status, ""); }

void GrpcCall::Write(std::optional<std::string> message, const std::optional<absl::Status>& status,
                     const std::string& id) {
  const size_t size = message ? message->size() : 0;
  SetBufferedBytes(size);
  phase_ = Phase::kWriting;
  writing_since_ = SystemClock().Elapsed();
  deadline_ = writing_since_ + TimeToTransfer(size, context_.options.limits);
  if (size > kSmallMessageBytes) MakeRoom(/*least_stall=*/absl::ZeroDuration());

  absl::InlinedVector<grpc_op, 4> batch;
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
  if (status && close_awaited_by_ == nullptr) batch.push_back(AwaitCloseWith(write_));
  Begin(write_, batch);
}

// The library reports that a call is over, and whether it was cancelled, only if it is asked. Most
// calls are so short that it is cheaper to ask along with their status than beforehand.
grpc_op GrpcCall::AwaitCloseWith(const Operation& operation) {
  close_awaited_by_ = &operation;
  grpc_op close{GRPC_OP_RECV_CLOSE_ON_SERVER};
  close.data.recv_close_on_server.cancelled = &was_cancelled_;
  return close;
}

void GrpcCall::OnWritten(bool has_succeeded) {
  SetBufferedBytes(0);
  grpc_byte_buffer_destroy(std::exchange(sending_, nullptr));
  grpc_slice_unref(std::exchange(id_metadata_.value, grpc_empty_slice()));
  grpc_slice_unref(std::exchange(status_text_, grpc_empty_slice()));
  if (close_awaited_by_ == &write_) OnClosed(has_succeeded);
  if (has_sent_status_ || !has_succeeded || is_abandoned_) {
    phase_ = Phase::kEnding;
  } else if (method_->kind == GrpcMethod::Kind::kWatch) {
    Watch();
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
  if (close_awaited_by_ == nullptr) Begin(close_, {{AwaitCloseWith(close_)}});
  if (phase_ == Phase::kWriting && now > deadline_) {
    grpc_call_cancel(call_, nullptr);
  } else if (phase_ == Phase::kReading && now > deadline_) {
    End(absl::DeadlineExceededError("The message came too slowly for http.client_timeout."));
  } else if (phase_ == Phase::kReading && context_.is_draining &&
             method_->kind != GrpcMethod::Kind::kUnary) {
    End(ServerStopping());
  } else if (phase_ == Phase::kWatching && (now > deadline_ || context_.is_draining)) {
    Handle(watched_message_);
  }
}

// Cancels the other calls whose large replies have waited longest, and at least `least_stall`,
// until what is buffered is within its limit. Returns whether it is.
bool GrpcCall::MakeRoom(absl::Duration least_stall) {
  while (*context_.options.buffered_bytes > context_.options.limits.max_buffered_bytes) {
    GrpcCall* slowest = nullptr;
    absl::Duration oldest = SystemClock().Elapsed() - least_stall;
    for (const std::shared_ptr<GrpcCall>& call : context_.open) {
      if (call.get() == this || call->phase_ != Phase::kWriting ||
          call->buffered_bytes_ <= kSmallMessageBytes || call->writing_since_ > oldest)
        continue;
      slowest = call.get();
      oldest = call->writing_since_;
    }
    if (slowest == nullptr) return false;
    grpc_call_cancel(slowest->call_, nullptr);
    slowest->SetBufferedBytes(0);
  }
  return true;
}

void GrpcCall::SetBufferedBytes(size_t bytes) {
  if (bytes != buffered_bytes_) *context_.options.buffered_bytes += bytes - buffered_bytes_;
  buffered_bytes_ = bytes;
}

}  // namespace graphtap
