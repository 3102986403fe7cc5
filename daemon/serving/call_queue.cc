#include "daemon/serving/call_queue.h"

#include "base/status.h"
#include "daemon/serving/call_runner.h"

namespace graphtap {
namespace {

// Calls that take less than this are not worth the waking of a second worker.
constexpr absl::Duration kCheapCall = absl::Microseconds(30);
constexpr absl::Duration kWaitForHelp = absl::Milliseconds(5);

}  // namespace

CallQueue::CallQueue(JobContext* context, int workers, uint64_t max_body_bytes)
    : context_(*context),
      max_body_bytes_(max_body_bytes),
      replies_(&context->scheduler, 1, [this] { SendReplies(); }),
      steps_(&context->scheduler, workers, [this] { RunSteps(); }) {}

void CallQueue::Submit(std::unique_ptr<Call> call) {
  const ServingConfig& config = *call->job->serving;
  Lock lock(mutex_);
  if (waiting_.size() >= config.max_queued) {
    lock.unlock();
    return Refuse(std::move(call),
                  absl::ResourceExhaustedError(absl::StrCat(
                      "The model is overloaded: max_queued_requests is ", config.max_queued, ".")));
  }
  ++unanswered_;
  waiting_.push_back(std::move(call));
  if (!is_gathering_ && are_calls_cheap_ && waiting_.size() < config.max_queued / 4) return;
  if (!is_gathering_) return CallWorker(lock);
  if (std::ssize(waiting_) >= config.max_batch_rows) arrived_.notify_one();
}

void CallQueue::Rouse() {
  Lock lock(mutex_);
  if (!waiting_.empty() && !is_gathering_) CallWorker(lock);
}

void CallQueue::CallWorker(Lock& lock) {
  const bool can_wait = busy_workers_ > 0 && are_calls_cheap_;
  lock.unlock();
  // Even then the next call may be a slow one, which must not hold up the rest.
  can_wait ? steps_.WakeAt(SystemClock().Elapsed() + kWaitForHelp) : steps_.Wake();
}

void CallQueue::Refuse(std::unique_ptr<Call> call, const absl::Status& reason) {
  context_.tally.CountRefusal();
  call->Fail(reason);
  std::string().swap(call->body);  // To record it would add to an overload.
  Lock lock(mutex_);
  ++unanswered_;
  refused_.push_back(std::move(call));
  lock.unlock();
  replies_.Wake();
}

// Waits for a batch to fill, if the job batches. It may unlock.
Calls CallQueue::Take(Lock& lock) {
  if (waiting_.empty() || is_gathering_) return {};
  const ServingConfig& config = *waiting_.front()->job->serving;
  if (config.max_batch_rows > 1) {
    const absl::Duration wait =
        waiting_.front()->arrived_at + config.batch_wait - SystemClock().Elapsed();
    is_gathering_ = true;
    arrived_.wait_for(lock, absl::ToChronoNanoseconds(wait),
                      [&] { return std::ssize(waiting_) >= config.max_batch_rows; });
    is_gathering_ = false;
  }
  const auto end = waiting_.begin() + std::min(std::ssize(waiting_), config.max_batch_rows);
  Calls calls(std::make_move_iterator(waiting_.begin()), std::make_move_iterator(end));
  waiting_.erase(waiting_.begin(), end);
  ++busy_workers_;
  if (!waiting_.empty()) CallWorker(lock);
  return calls;
}

CallRunner CallQueue::MakeRunner() {
  return {&context_, max_body_bytes_, &cancelled_, std::bind_front(&CallQueue::Finish, this)};
}

void CallQueue::RunSteps() {
  CallRunner runner = MakeRunner();
  const absl::Duration end_of_turn = SystemClock().Elapsed() + kTurnLength;
  for (Lock lock(mutex_);;) {
    Calls calls = Take(lock);
    if (calls.empty()) break;
    if (lock.owns_lock()) lock.unlock();
    const absl::Duration start = SystemClock().Elapsed();
    runner.Run(std::move(calls));
    const absl::Duration now = SystemClock().Elapsed();
    lock.lock();
    --busy_workers_;
    are_calls_cheap_ = now - start < kCheapCall;
    if (now > end_of_turn && !waiting_.empty()) {
      CallWorker(lock);
      break;
    }
  }
  if (Lock lock(mutex_); !std::exchange(are_replies_held_, false)) return;
  SendReplies();
}

void CallQueue::Finish(std::unique_ptr<Call> call, const Receipt& receipt) {
  if (receipt.is_empty()) return Reply({&call, 1});
  Lock lock(mutex_);
  receipt_.Merge(receipt);
  finished_.push_back(std::move(call));
  if (finished_.size() > 1) return;
  // A worker with quick calls gets through them all, and then sends their replies itself.
  const bool can_wait = are_replies_held_ =
      busy_workers_ > 0 && are_calls_cheap_ && !context_.must_sync;
  lock.unlock();
  can_wait ? replies_.WakeAt(SystemClock().Elapsed() + kWaitForHelp) : replies_.Wake();
}

void CallQueue::SendReplies() {
  Lock lock(mutex_);
  if (Calls refused = std::exchange(refused_, {}); !refused.empty()) {
    lock.unlock();
    CallRunner runner = MakeRunner();
    for (std::unique_ptr<Call>& call : refused) runner.Conclude(std::move(call));
    lock.lock();
  }
  Calls calls = std::exchange(finished_, {});
  const Receipt receipt = std::exchange(receipt_, {});
  lock.unlock();
  const absl::Status recorded = context_.run->Acknowledge(receipt);
  if (!recorded.ok() && context_.must_sync) {
    for (const auto& call : calls)
      call->Fail(absl::UnavailableError(
          absl::StrCat("The request could not be recorded: ", recorded.message())));
  }
  Reply(calls);
}

void CallQueue::Reply(std::span<std::unique_ptr<Call>> calls) {
  for (std::unique_ptr<Call>& call : calls) {
    call->mark = {};
    context_.tally.CountReply(call->reply.status, call->queue_time, call->run_time);
    call->responder->Respond(std::move(call->reply));
    call.reset();
  }
  const Lock lock(mutex_);
  unanswered_ -= calls.size();
  if (unanswered_ == 0) idle_.notify_all();
}

bool CallQueue::AwaitIdle(absl::Duration timeout) {
  Lock lock(mutex_);
  return idle_.wait_for(lock, absl::ToChronoNanoseconds(timeout), [&] { return unanswered_ == 0; });
}

size_t CallQueue::queued() const {
  const Lock lock(mutex_);
  return waiting_.size();
}

}  // namespace graphtap
