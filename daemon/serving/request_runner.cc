#include "daemon/serving/request_runner.h"

#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "daemon/serving/batching.h"
#include "daemon/serving/request_record.h"
#include "daemon/serving/shadow.h"
#include "daemon/versions/version_set.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

absl::Status StoppingError() { return absl::UnavailableError("The server is stopping."); }

// The requests of one batch are decoded together, and a small message can stand for a large tensor.
// So past this, the rest wait until those have run.
constexpr size_t kMaxDecodedBytes = 256 * kMiB;

bool HasOwnDeadline(const Request& request) { return request.callers_timeout < request.timeout(); }

absl::Status CallersDeadlineError(const Request& request) {
  return absl::DeadlineExceededError(
      absl::StrCat("The caller's deadline of ",
                   absl::FormatDuration(absl::Ceil(request.callers_timeout, absl::Milliseconds(1))),
                   " passed."));
}

// A caller also cancels when its deadline passes, which by our clock is a little later: the timeout
// took time to arrive, and was rounded up on the way.
absl::Status AbandonedError(const Request& request, absl::Duration now) {
  const absl::Duration waited = (now - request.arrived_at) * 1.02 + absl::Milliseconds(20);
  if (waited >= request.callers_timeout) return CallersDeadlineError(request);
  return absl::CancelledError("The caller cancelled the request.");
}

bool IsAbandoned(const Request& request) {
  return request.abandoned != nullptr && *request.abandoned;
}

absl::StatusOr<const Endpoint*> ChooseEndpoint(const Request& request, absl::string_view name) {
  const Api& api = request.exchange->api();
  if (name.empty() && api.knows_no_signatures) return &request.version->DefaultOrFirstEndpoint();
  return request.version->FindEndpoint(name, api.unknown_signature);
}

// Sets the request's endpoint and inputs.
absl::Status DecodeInputs(const Call& call, Request& request) {
  Exchange& exchange = *request.exchange;
  ASSIGN_OR_RETURN(request.endpoint, ChooseEndpoint(request, call.signature));
  const Endpoint& endpoint = *request.endpoint;
  ASSIGN_OR_RETURN(const Ports optional,
                   exchange.FindOptionalInputs(endpoint.optional_inputs, endpoint.inputs));
  Ports all;
  if (!optional.empty()) {
    all = endpoint.inputs;
    std::ranges::copy(optional, std::back_inserter(all));
  }
  // A version has a limited number of plans, so only a request that decodes may use one up.
  ASSIGN_OR_RETURN(std::vector<Tensor> inputs,
                   exchange.DecodeInputs(optional.empty() ? endpoint.inputs : all));
  ASSIGN_OR_RETURN(request.endpoint, request.version->Specialize(endpoint, optional, call.outputs));
  request.inputs = std::move(inputs);
  exchange.ReleaseMessage();
  if (!request.version->model().checks_feed_shapes()) return absl::OkStatus();
  const std::string shapes = request.DescribeUndeclaredShapes();
  return shapes.empty() ? absl::OkStatus() : absl::InvalidArgumentError(shapes);
}

// Only the message has the id in some protocols, so this cannot be decided on arrival.
void OfferToCanary(Request& request) {
  const VersionSet& versions = *request.with_canary;
  const std::shared_ptr<Version> canary =
      versions.Find({.number = versions.job()->canary->version}).value_or(nullptr);
  request.is_canarys_trial = canary != nullptr && canary != request.version;
  if (request.is_canarys_trial && versions.canary()->Takes(request.id)) request.version = canary;
}

absl::Status WithRemark(const absl::Status& error, const std::string& remark) {
  if (remark.empty()) return error;
  return {error.code(), absl::StrCat(error.message(), "; ", remark)};
}

}  // namespace

RequestRunner::RequestRunner(JobContext* context, const std::atomic<bool>* cancelled)
    : context_(*context), cancelled_(*cancelled), recorder_(context->run.get()) {}

void RequestRunner::Start(Requests requests) {
  size_t decoded_bytes = 0;
  for (std::unique_ptr<Request>& request : requests) {
    if (decoded_bytes > kMaxDecodedBytes) {
      undecoded_.push_back(std::move(request));
      continue;
    }
    request->queue_time = context_.Now() - request->arrived_at;
    request->in_flight.Set(Activity::kRunningRequest);
    absl::Status status = CheckStillWanted(*request);
    if (status.ok()) status = CatchShortage([&] { return Decode(*request); });
    if (status.ok()) {
      for (const Tensor& input : request->inputs) decoded_bytes += SizeInBytes(input);
      continue;
    }
    const bool keeps_values = request->version->model().may_quote_values();
    request->Fail(
        Blame(*request, status), status,
        keeps_values ? status : absl::Status(status.code(), WithoutQuotedValues(status.message())));
    context_.tally.CountStep(request->logged_status, /*is_callers_fault=*/true);
    CountForCanary(*request);
    rejected_.receipt.Merge(RecordRejection(*request, recorder_));
    rejected_.requests.push_back(std::move(request));
  }
  std::erase(requests, nullptr);
  decoded_ = std::move(requests);
}

absl::Status RequestRunner::CheckStillWanted(const Request& request) const {
  if (cancelled_) return StoppingError();
  const absl::Duration now = request.arrived_at + request.queue_time;
  if (IsAbandoned(request)) return AbandonedError(request, now);
  if (now < request.deadline()) return absl::OkStatus();
  if (HasOwnDeadline(request)) return CallersDeadlineError(request);
  return absl::DeadlineExceededError(
      absl::StrCat("The request spent all of its ", request.timeout_key(), " in the queue."));
}

absl::Status RequestRunner::Decode(Request& request) const {
  ASSIGN_OR_RETURN(Call call, request.exchange->Parse(*request.job));
  if (!call.id.empty() && call.id != request.id) {
    request.id = std::move(call.id);
    request.in_flight = {};
    request.in_flight =
        context_.services.in_flight->Add(Activity::kRunningRequest, context_.name, request.id);
  }
  if (request.queue_time > call.max_queue_time)
    return absl::UnavailableError("The request's timeout passed while it was in the queue.");
  if (request.with_canary != nullptr) OfferToCanary(request);
  return DecodeInputs(call, request);
}

FinishedRequests RequestRunner::RunNext() {
  if (!rejected_.requests.empty()) return std::exchange(rejected_, {});
  Requests next;
  if (!to_retry_.empty()) {
    next.push_back(std::move(to_retry_.back()));
    to_retry_.pop_back();
  } else if (decoded_.size() > 1) {
    next = TakeBatch(decoded_);
  } else {
    next.swap(decoded_);
  }
  if (next.empty()) {
    if (undecoded_.empty()) return {};
    Start(std::exchange(undecoded_, {}));
    return RunNext();
  }
  if (next.size() == 1) {
    RunAlone(*next[0]);
  } else if (!RunBatch(next)) {
    std::ranges::reverse(next);
    to_retry_ = std::move(next);
    return RunNext();
  }
  return EndStep(std::move(next));
}

// Returns the arguments of a step that serves the requests in `request_ids_`, with the endpoint and
// the inputs of `request`.
StepArguments RequestRunner::ArgumentsFor(const Request& request, absl::Duration deadline) const {
  return {.model = request.version->model(),
          .plan = *request.endpoint->plan,
          .feeds = request.inputs,
          .request_ids = request_ids_,
          .contexts = contexts_,
          .options = {.timeout = deadline - context_.Now(), .cancelled = &cancelled_},
          .clock = context_.services.clock};
}

// Says whose doing a request's error was.
Outcome RequestRunner::Blame(const Request& request, const absl::Status& error) const {
  const bool is_late = absl::IsDeadlineExceeded(error);
  if ((is_late && HasOwnDeadline(request)) ||
      ((is_late || absl::IsCancelled(error)) && IsAbandoned(request))) {
    return Outcome::kAbandoned;
  }
  if (absl::IsUnavailable(error) && cancelled_) return Outcome::kRefused;
  if (request.run_time == absl::ZeroDuration()) {
    const bool is_overload =
        is_late || absl::IsUnavailable(error) || absl::IsResourceExhausted(error);
    return is_overload ? Outcome::kRefused : Outcome::kMalformed;
  }
  // Declared shapes are not enforced, but they explain an op that rejects its inputs.
  const bool has_wrong_shape =
      absl::IsInvalidArgument(error) && !request.DescribeUndeclaredShapes().empty();
  return has_wrong_shape ? Outcome::kMalformed : Outcome::kModelError;
}

// Says who stopped a step, which the step itself does not know.
absl::Status RequestRunner::ExplainStop(const Request& request, const StepOutcome& step) const {
  const absl::Status& status = step.fetched.status();
  if (absl::IsCancelled(status) && cancelled_) return StoppingError();
  if (absl::IsCancelled(status) && IsAbandoned(request))
    return AbandonedError(request, step.ended_at);
  if (!absl::IsDeadlineExceeded(status)) return status;
  if (HasOwnDeadline(request)) return CallersDeadlineError(request);
  return absl::DeadlineExceededError(
      absl::StrCat("The request took longer than its ", request.timeout_key(), " of ",
                   absl::FormatDuration(request.timeout()), ". ", status.message()));
}

// Returns false if the batch failed, or failed a tap's range or check_numerics. It then leaves no
// record, and its requests run again one by one. That way only the request that caused a failure is
// blamed for it, and nothing is printed twice.
bool RequestRunner::RunBatch(const Requests& batch) {
  const absl::StatusOr<std::vector<Tensor>> inputs =
      CatchShortage([&] { return JoinInputs(batch); });
  if (!inputs.ok()) return false;
  request_ids_.clear();
  contexts_.clear();
  absl::Duration deadline = absl::InfiniteDuration();
  for (const auto& request : batch) {
    request_ids_.emplace_back(request->id);
    contexts_.emplace_back(request->context);
    deadline = std::min(deadline, request->deadline());
  }
  StepArguments arguments = ArgumentsFor(*batch[0], deadline);
  arguments.feeds = *inputs;
  arguments.accept = [&](std::span<const Tensor> outputs) {
    return CatchShortage([&] { return SplitOutputs(outputs, batch); }).ok();
  };
  StepOutcome step = RunStep(arguments, &recorder_);
  if (!step.fetched.ok()) {
    recorder_.writer().End();
    return false;
  }
  for (size_t i = 0; i < batch.size(); ++i) {
    Request& request = *batch[i];
    request.batch_size = batch.size();
    if (step.has_bad_output) {
      StepArguments share = ArgumentsFor(request, deadline);
      share.request_ids = share.request_ids.subspan(i, 1);
      share.contexts = share.contexts.subspan(i, 1);
      if (CheckShareOfStep(share, request.outputs, recorder_))
        request.outcome = Outcome::kNonFinite;
      step.ended_at = share.clock->Elapsed();  // The search for the op has delayed the reply.
    }
    Complete(request, absl::OkStatus(), step);
  }
  return true;
}

void RequestRunner::RunAlone(Request& request) {
  request.in_flight.Set(Activity::kRunningRequest);
  request_ids_.assign(1, request.id);
  contexts_.assign(1, request.context);
  StepArguments arguments = ArgumentsFor(request, request.deadline());
  arguments.options.abandoned = request.abandoned;
  StepOutcome step = RunStep(arguments, &recorder_);
  if (step.has_bad_output) request.outcome = Outcome::kNonFinite;
  const absl::Status status = ExplainStop(request, step);
  request.outputs = status.ok() ? *std::move(step.fetched) : std::vector<Tensor>();
  Complete(request, status, step);
}

// Encodes the reply of a request whose step has run, counts it, and adds its record to the step.
void RequestRunner::Complete(Request& request, absl::Status status, const StepOutcome& step) {
  request.queue_time = step.started_at - request.arrived_at;
  request.run_time = step.ended_at - step.started_at;
  if (status.ok()) {
    status = CatchShortage([&] {
      return request.exchange->EncodeOutputs({request.inputs, request.endpoint->outputs,
                                              request.outputs, context_.name,
                                              request.version->number(), request.endpoint->name});
    });
  }
  const bool is_callers_fault =
      IsCallersFault(status.code()) ||
      (absl::IsDeadlineExceeded(status) && (HasOwnDeadline(request) || IsAbandoned(request)));
  if (!status.ok()) {
    const std::string shapes = request.DescribeUndeclaredShapes();
    request.Fail(Blame(request, status), WithRemark(status, shapes),
                 WithRemark(recorder_.ForLog(status), shapes));
    if (!is_callers_fault)
      context_.LogError("request " + request.id + " failed: " + request.logged_status.ToString());
  }
  context_.tally.CountStep(request.logged_status, is_callers_fault);
  RecordRequest(request, recorder_);
  CountForCanary(request);
  if (request.shadow != nullptr) request.shadow->Offer(request);
}

void RequestRunner::CountForCanary(const Request& request) {
  if (!request.is_canarys_trial || request.outcome == Outcome::kRefused ||
      request.outcome == Outcome::kAbandoned) {
    return;
  }
  const std::optional<std::string> reason = request.with_canary->canary()->Count(
      request.version->number() == request.job->canary->version, request.outcome != Outcome::kOk);
  if (!reason) return;
  context_.Log(Severity::kError, *reason);
  context_.run->Change("rollback", *reason).IgnoreError();  // The writer reports its drops.
}

FinishedRequests RequestRunner::EndStep(Requests requests) {
  Receipt receipt = recorder_.writer().End();
  for (const auto& request : requests) ReleasePayload(*request);
  return {std::move(requests), std::move(receipt)};
}

}  // namespace graphtap
