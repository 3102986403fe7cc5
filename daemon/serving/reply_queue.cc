#include "daemon/serving/reply_queue.h"

#include "daemon/serving/request_record.h"

namespace graphtap {
namespace {

// What Exchange::Finish() needs. The request itself stays off the event loop, since it may be the
// last to hold a version, and freeing a model takes long.
struct ReadyReply {
  std::shared_ptr<const JobConfig> job;  // It must outlive the exchange.
  std::unique_ptr<Exchange> exchange;
  absl::Status status;
  std::string id;
};

}  // namespace

ReplyQueue::ReplyQueue(JobContext* context, PendingCount* unanswered)
    : context_(*context),
      unanswered_(*unanswered),
      task_(context->services.scheduler, 1, [this] { SendAll(); }) {}

void ReplyQueue::Add(FinishedRequests finished, Sender sender) {
  if (finished.receipt.is_empty()) return Send(std::move(finished.requests));
  // A worker that waited for a sync would leave its requests waiting for too long.
  const bool is_held = sender == Sender::kCallingWorker && !context_.must_sync;
  {
    const MutexLock lock(mutex_);
    finished_.receipt.Merge(finished.receipt);
    std::ranges::move(finished.requests, std::back_inserter(finished_.requests));
    if (state_ != State::kEmpty) return;
    state_ = is_held ? State::kHeld : State::kScheduled;
  }
  if (is_held) {
    task_.WakeAt(context_.Now() + kMaxWaitForBusyWorker);
  } else {
    task_.Wake();
  }
}

void ReplyQueue::AddRefused(std::unique_ptr<Request> request) {
  {
    const MutexLock lock(mutex_);
    refused_.push_back(std::move(request));
  }
  task_.Wake();
}

void ReplyQueue::SendHeld() {
  {
    const MutexLock lock(mutex_);
    if (state_ != State::kHeld) return;
  }
  SendAll();
}

void ReplyQueue::SendAll() {
  FinishedRequests finished;
  Requests refused;
  {
    const MutexLock lock(mutex_);
    std::swap(finished, finished_);
    std::swap(refused, refused_);
    state_ = State::kEmpty;
  }
  if (!refused.empty()) {
    StepRecorder recorder(context_.run.get());
    Requests unrecorded;  // In a job that records no requests, these have nothing to wait for.
    for (std::unique_ptr<Request>& request : refused) {
      const Receipt receipt = RecordRejection(*request, recorder);
      finished.receipt.Merge(receipt);
      Requests& list = receipt.is_empty() ? unrecorded : finished.requests;
      list.push_back(std::move(request));
    }
    Send(std::move(unrecorded));
  }
  const absl::Status recorded = context_.run->Acknowledge(finished.receipt);
  if (!recorded.ok() && context_.must_sync) {
    const absl::Status error = absl::UnavailableError(
        absl::StrCat("The request could not be recorded: ", recorded.message()));
    for (const auto& request : finished.requests) request->Refuse(error);
  }
  Send(std::move(finished.requests));
}

void ReplyQueue::Send(Requests requests) {
  const absl::Duration now = context_.Now();
  // Replies that reached the event loop one by one would wake it for each, so they go together.
  std::vector<ReadyReply> for_loop;
  for (std::unique_ptr<Request>& request : requests) {
    request->in_flight = {};
    Exchange& exchange = *request->exchange;
    const RequestOutcome outcome{
        {request->version != nullptr ? std::optional(request->version->number()) : std::nullopt,
         exchange.HttpStatus(request->status), request->status.code(), request->outcome},
        absl::ToDoubleSeconds(request->queue_time),
        absl::ToDoubleSeconds(request->run_time)};
    context_.tally.CountReply(
        {.protocol = exchange.api().protocol,
         .method = exchange.api().method,
         .outcome = outcome,
         .ended_at = now,
         .whole_time = now - request->arrived_at,
         .is_slow = request->queue_time + request->run_time > request->job->serving->slow_after});
    if (requests.size() > 1 && !request->is_grpc) {
      for_loop.push_back({std::move(request->job), std::move(request->exchange),
                          std::move(request->status), std::move(request->id)});
    } else {
      exchange.Finish(request->status, request->id);
    }
    request.reset();
  }
  if (!for_loop.empty()) {
    context_.services.post_to_loop(
        [replies = std::make_shared<std::vector<ReadyReply>>(std::move(for_loop))] {
          for (const ReadyReply& reply : *replies) reply.exchange->Finish(reply.status, reply.id);
        });
  }
  unanswered_.Subtract(requests.size());
}

}  // namespace graphtap
