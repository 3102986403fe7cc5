#include "daemon/serving/request_runner.h"

#include "base/shortage.h"
#include "base/status.h"
#include "daemon/serving/batching.h"
#include "daemon/serving/request_record.h"

namespace graphtap {
namespace {

absl::Status StoppingError() { return absl::UnavailableError("The server is stopping."); }

// Sets the request's endpoint and inputs.
absl::Status DecodeRequest(Request& request) {
  Exchange& exchange = *request.exchange;
  const bool may_record = request.job->serving->recording >= ServingConfig::Recording::kFailures;
  ASSIGN_OR_RETURN(const absl::string_view signature, exchange.Parse(may_record));
  ASSIGN_OR_RETURN(request.endpoint, request.version->FindEndpoint(signature));
  const Endpoint& endpoint = *request.endpoint;
  ASSIGN_OR_RETURN(const Ports optional,
                   exchange.FindOptionalInputs(endpoint.optional_inputs, endpoint.inputs));
  if (optional.empty()) {
    ASSIGN_OR_RETURN(request.inputs, exchange.DecodeInputs(endpoint.inputs));
  } else {
    // A version has a limited number of plans, so only a request that decodes may use one up.
    Ports all = endpoint.inputs;
    std::ranges::copy(optional, std::back_inserter(all));
    ASSIGN_OR_RETURN(std::vector<Tensor> inputs, exchange.DecodeInputs(all));
    ASSIGN_OR_RETURN(request.endpoint, request.version->WithOptionalInputs(endpoint, optional));
    request.inputs = std::move(inputs);
  }
  exchange.ReleaseMessage();
  if (!request.version->model().checks_feed_shapes()) return absl::OkStatus();
  const std::string shapes = request.DescribeUndeclaredShapes();
  return shapes.empty() ? absl::OkStatus() : absl::InvalidArgumentError(shapes);
}

absl::Status WithRemark(const absl::Status& error, const std::string& remark) {
  if (remark.empty()) return error;
  return {error.code(), absl::StrCat(error.message(), "; ", remark)};
}

}  // namespace

RequestRunner::RequestRunner(JobContext* context, const std::atomic<bool>* cancelled)
    : context_(*context), cancelled_(*cancelled), recorder_(context->run.get()) {}

void RequestRunner::Start(Requests requests) {
  for (std::unique_ptr<Request>& request : requests) {
    request->queue_time = context_.Now() - request->arrived_at;
    request->in_flight.Set(Activity::kRunningRequest);
    absl::Status status = CheckStillWanted(*request);
    if (status.ok()) status = CatchShortage([&] { return DecodeRequest(*request); });
    if (status.ok()) continue;
    const bool keeps_values = request->version->model().keeps_payloads();
    request->Fail(status, keeps_values ? status : request->exchange->WithoutValues(status));
    context_.tally.CountStep(request->logged_status, /*is_callers_fault=*/true);
    rejected_.receipt.Merge(RecordRejection(*request, recorder_));
    rejected_.requests.push_back(std::move(request));
  }
  std::erase(requests, nullptr);
  decoded_ = std::move(requests);
}

absl::Status RequestRunner::CheckStillWanted(const Request& request) const {
  if (cancelled_) return StoppingError();
  if (request.queue_time < request.job->serving->timeout) return absl::OkStatus();
  return absl::DeadlineExceededError("The request spent all of its request_timeout in the queue.");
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
  if (next.empty()) return {};
  if (next.size() == 1) {
    RunAlone(*next[0]);
  } else if (!RunBatch(next)) {
    std::ranges::reverse(next);
    to_retry_ = std::move(next);
    return RunNext();
  }
  return EndStep(std::move(next));
}

// Runs a step with the plan and the deadline of `first`, the oldest of the requests that it serves.
StepOutcome RequestRunner::Run(const Request& first, StepArguments arguments) {
  const absl::Duration timeout = first.job->serving->timeout;
  arguments.plan = *first.endpoint->plan;
  arguments.options = {.timeout = first.arrived_at + timeout - context_.Now(),
                       .cancelled = &cancelled_};
  arguments.clock = context_.services.clock;
  StepOutcome step = RunStep(arguments, &recorder_);
  if (absl::IsCancelled(step.fetched.status()) && cancelled_) {
    step.fetched = StoppingError();
  } else if (absl::IsDeadlineExceeded(step.fetched.status())) {
    step.fetched = absl::DeadlineExceededError(
        absl::StrCat("The request took longer than its request_timeout of ",
                     absl::FormatDuration(timeout), ". ", step.fetched.status().message()));
  }
  return step;
}

// Returns false if the batch failed or met a NaN. It then leaves no record, and its requests run
// again one by one. That way only the request that caused a failure is blamed for it, and nothing
// is printed twice.
bool RequestRunner::RunBatch(const Requests& batch) {
  const absl::StatusOr<std::vector<Tensor>> inputs =
      CatchShortage([&] { return JoinInputs(batch); });
  if (!inputs.ok()) return false;
  request_ids_.clear();
  for (const auto& request : batch) request_ids_.emplace_back(request->id);
  const auto split = [&](std::span<const Tensor> outputs) {
    return CatchShortage([&] { return SplitOutputs(outputs, batch); }).ok();
  };
  const StepOutcome step = Run(*batch[0], {.model = batch[0]->version->model(),
                                           .feeds = *inputs,
                                           .request_ids = request_ids_,
                                           .accept = split});
  if (!step.fetched.ok()) {
    recorder_.writer().End();
    return false;
  }
  for (const auto& request : batch) {
    request->batch_size = batch.size();
    Complete(*request, absl::OkStatus(), step);
  }
  return true;
}

void RequestRunner::RunAlone(Request& request) {
  request.in_flight.Set(Activity::kRunningRequest);
  request_ids_.assign(1, request.id);
  StepOutcome step = Run(
      request,
      {.model = request.version->model(), .feeds = request.inputs, .request_ids = request_ids_});
  const absl::Status status = step.fetched.status();
  request.outputs = status.ok() ? *std::move(step.fetched) : std::vector<Tensor>();
  Complete(request, status, step);
}

// Encodes the reply of a request whose step has run, counts it, and adds its record to the step.
void RequestRunner::Complete(Request& request, absl::Status status, const StepOutcome& step) {
  request.queue_time = step.started_at - request.arrived_at;
  request.run_time = step.ended_at - step.started_at;
  if (status.ok()) {
    status = CatchShortage([&] {
      return request.exchange->EncodeOutputs(request.inputs, request.endpoint->outputs,
                                             request.outputs);
    });
  }
  const bool is_callers_fault = IsCallersFault(status.code());
  if (!status.ok()) {
    const std::string shapes = request.DescribeUndeclaredShapes();
    request.Fail(WithRemark(status, shapes), WithRemark(recorder_.ForLog(status), shapes));
    if (!is_callers_fault)
      context_.LogError("request " + request.id + " failed: " + request.logged_status.ToString());
  }
  context_.tally.CountStep(request.logged_status, is_callers_fault);
  RecordRequest(request, recorder_);
}

FinishedRequests RequestRunner::EndStep(Requests requests) {
  Receipt receipt = recorder_.writer().End();
  for (const auto& request : requests) ReleasePayload(*request);
  return {std::move(requests), std::move(receipt)};
}

}  // namespace graphtap
