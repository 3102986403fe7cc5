#include "daemon/serving/call_runner.h"

#include "base/shortage.h"
#include "base/status.h"
#include "daemon/serving/batching.h"
#include "daemon/serving/call_record.h"
#include "http/gzip.h"
#include "recorder/held_events.h"

namespace graphtap {
namespace {

absl::Duration Now() { return SystemClock().Elapsed(); }

absl::Duration TimeLeft(const Call& call) {
  return call.arrived_at + call.job->serving->timeout - Now();
}

absl::Status Stopping() { return absl::UnavailableError("The server is stopping."); }

}  // namespace

CallRunner::CallRunner(JobContext* context, uint64_t max_body_bytes,
                       const std::atomic<bool>* cancelled, Sink sink)
    : context_(*context),
      max_body_bytes_(max_body_bytes),
      cancelled_(*cancelled),
      sink_(std::move(sink)),
      recorder_(context->run.get()) {}

void CallRunner::Run(Calls calls) {
  for (std::unique_ptr<Call>& call : calls) {
    call->queue_time = Now() - call->arrived_at;
    call->mark.Set(Activity::kRunningRequest);
    if (Decode(*call)) continue;
    context_.tally.CountStep(call->status, /*is_callers_fault=*/true);
    Conclude(std::move(call));
  }
  std::erase(calls, nullptr);
  while (calls.size() > 1) {
    Calls batch = TakeBatch(calls);
    if (batch.size() > 1 && RunTogether(batch)) continue;
    for (std::unique_ptr<Call>& call : batch) RunAlone(std::move(call));
  }
  if (!calls.empty()) RunAlone(std::move(calls[0]));
}

// Returns whether the call can run.
bool CallRunner::Decode(Call& call) const {
  absl::Status status;
  if (cancelled_) {
    status = Stopping();
  } else if (call.queue_time >= call.job->serving->timeout) {
    status =
        absl::DeadlineExceededError("The request spent all of its request_timeout in the queue.");
  } else {
    status = CatchShortage([&] { return DecodeBody(call); });
  }
  if (status.ok()) return true;
  call.Fail(status, call.version->model().keeps_payloads()
                        ? status
                        : absl::Status(status.code(), WithoutJsonValue(status.message())));
  if (absl::IsOutOfRange(status)) call.reply.status = 413;  // Only gzip gives that code.
  return false;
}

absl::Status CallRunner::DecodeBody(Call& call) const {
  if (call.is_gzipped) {
    ASSIGN_OR_RETURN(call.body, Gunzip(call.body, max_body_bytes_));
  }
  const bool may_record_body = call.job->serving->recording >= ServingConfig::Recording::kFailures;
  ASSIGN_OR_RETURN(
      const RequestBody body,
      RequestBody::Parse(call.method, may_record_body ? call.body : std::exchange(call.body, {})));
  call.form = body.form();
  ASSIGN_OR_RETURN(call.endpoint, call.version->FindEndpoint(body.signature()));
  ASSIGN_OR_RETURN(const Ports given,
                   body.FindGiven(call.endpoint->optional_inputs, call.endpoint->inputs));
  if (given.empty()) {
    ASSIGN_OR_RETURN(call.inputs, body.ReadInputs(call.endpoint->inputs));
  } else {  // Only a request that can be read may use up a plan.
    Ports all = call.endpoint->inputs;
    std::ranges::copy(given, std::back_inserter(all));
    ASSIGN_OR_RETURN(std::vector<Tensor> inputs, body.ReadInputs(all));
    ASSIGN_OR_RETURN(call.endpoint, call.version->WithOptionalInputs(*call.endpoint, given));
    call.inputs = std::move(inputs);
  }
  std::string().swap(call.body);
  if (!call.version->model().checks_feed_shapes()) return absl::OkStatus();
  const std::string shapes = call.DescribeUndeclaredShapes();
  return shapes.empty() ? absl::OkStatus() : absl::InvalidArgumentError(shapes);
}

absl::StatusOr<std::vector<Tensor>> CallRunner::Step(const Call& first,
                                                     std::span<const Tensor> inputs, int64_t number,
                                                     Listener* listener) const {
  const absl::Duration timeout = TimeLeft(first);
  absl::StatusOr<std::vector<Tensor>> outputs =
      timeout > absl::ZeroDuration()
          ? (*first.endpoint->plan)
                ->RunWith(inputs, {{&listener, 1}, timeout, &cancelled_, nullptr, number})
          : absl::DeadlineExceededError("");
  if (absl::IsCancelled(outputs.status()) && cancelled_) return Stopping();
  if (!absl::IsDeadlineExceeded(outputs.status())) return outputs;
  return absl::DeadlineExceededError(absl::StrCat(
      "The request took longer than its request_timeout of ",
      absl::FormatDuration(first.job->serving->timeout), ". ", outputs.status().message()));
}

// A batch that meets trouble leaves no record, and its calls then run one by one. So a failure or a
// NaN is laid only to the call that caused it, and nothing is printed twice.
bool CallRunner::RunTogether(Calls& batch) {
  std::vector<absl::string_view> ids;
  for (const auto& call : batch) ids.emplace_back(call->id);
  const int64_t number = recorder_.Begin(ids, &batch[0]->version->model());
  const absl::Duration started_at = Now();
  HeldEvents heard;
  const absl::StatusOr<std::vector<Tensor>> inputs =
      CatchShortage([&] { return JoinInputs(batch); });
  const absl::StatusOr<std::vector<Tensor>> outputs =
      inputs.ok() ? Step(*batch[0], *inputs, number, &heard) : inputs;
  if (!outputs.ok() || heard.has_overflowed() || heard.has_heard_trouble() ||
      !CatchShortage([&] { return DealOutputs(*outputs, batch); }).ok()) {
    heard.Discard();
    recorder_.writer().End();
    return false;
  }
  const absl::Duration ended_at = Now();
  heard.Replay(recorder_);
  recorder_.Conclude(**batch[0]->endpoint->plan, *inputs, outputs);
  for (const auto& call : batch) {
    call->batch_size = batch.size();
    Answer(*call, absl::OkStatus(), started_at, ended_at);
  }
  const Receipt receipt = recorder_.writer().End();
  for (std::unique_ptr<Call>& call : batch) Release(std::move(call), receipt);
  return true;
}

void CallRunner::RunAlone(std::unique_ptr<Call> call) {
  const absl::string_view id = call->id;
  call->mark.Set(Activity::kRunningRequest);
  const int64_t number = recorder_.Begin({&id, 1}, &call->version->model());
  const absl::Duration started_at = Now();
  absl::StatusOr<std::vector<Tensor>> outputs = Step(*call, call->inputs, number, &recorder_);
  const absl::Duration ended_at = Now();
  recorder_.Conclude(**call->endpoint->plan, call->inputs, outputs);
  const absl::Status status = outputs.status();
  call->outputs = status.ok() ? *std::move(outputs) : std::vector<Tensor>();
  Answer(*call, status, started_at, ended_at);
  Release(std::move(call), recorder_.writer().End());
}

void CallRunner::Answer(Call& call, absl::Status status, absl::Duration started_at,
                        absl::Duration ended_at) {
  call.queue_time = started_at - call.arrived_at;
  call.run_time = ended_at - started_at;
  if (status.ok()) {
    absl::StatusOr<std::string> body = CatchShortage(
        [&] { return EncodeReply(call.form, call.inputs, call.endpoint->outputs, call.outputs); });
    status = body.status();
    if (status.ok()) call.reply.body = *std::move(body);
  }
  if (!status.ok()) {
    const std::string shapes = call.DescribeUndeclaredShapes();
    const auto explain = [&](const absl::Status& error) {
      if (shapes.empty()) return error;
      return absl::Status(error.code(), absl::StrCat(error.message(), "; ", shapes));
    };
    call.Fail(explain(status), explain(recorder_.ForLog(status)));
  }
  const bool is_callers_fault = call.reply.status < 500;
  if (!is_callers_fault)
    context_.LogError(absl::StrCat("request ", call.id, " failed: ", call.status.ToString()));
  context_.tally.CountStep(call.status, is_callers_fault);
  RecordCall(call, recorder_);
}

void CallRunner::Conclude(std::unique_ptr<Call> call) {
  recorder_.Begin();
  RecordCall(*call, recorder_);
  Release(std::move(call), recorder_.writer().End());
}

void CallRunner::Release(std::unique_ptr<Call> call, const Receipt& receipt) {
  call->mark.Set(Activity::kWaitingRequest);
  call->inputs.clear();
  call->outputs.clear();
  sink_(std::move(call), receipt);
}

}  // namespace graphtap
