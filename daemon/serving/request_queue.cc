#include "daemon/serving/request_queue.h"

namespace graphtap {
namespace {

// A request that takes less than this is not worth the waking of a thread.
constexpr absl::Duration kCheapRequest = absl::Microseconds(30);

}  // namespace

RequestQueue::RequestQueue(JobContext* context, int workers)
    : context_(*context),
      replies_(context, &unanswered_),
      task_(context->services.scheduler, workers, [this] { RunTurn(); }) {}

void RequestQueue::Submit(std::unique_ptr<Request> request) {
  const size_t max_queued = request->job->serving->max_queued;
  const absl::Duration now = request->arrived_at;
  const auto& post = request->defer != nullptr ? *request->defer : context_.services.post_to_loop;
  absl::Duration wake_at = absl::InfiniteDuration();
  bool must_post_wake = false;
  std::unique_ptr<Request> refused;
  {
    const MutexLock lock(mutex_);
    if (waiting_.size() >= max_queued) {
      refused = std::move(request);
    } else {
      unanswered_.Add();
      waiting_.push_back(std::move(request));
      // A burst that is larger than the queue must not fill it before any worker has been woken.
      if (load_ == Load::kCostly || waiting_.size() >= max_queued / 4) {
        wake_at = TimeToWakeWorker(now);
      } else if (load_ == Load::kCheap) {
        load_ = Load::kCheapWakePosted;
        must_post_wake = true;
        unanswered_.Add();
      }
    }
  }
  if (refused != nullptr) {
    const absl::Status full(
        refused->exchange->api().queue_full,
        absl::StrCat("The model is overloaded: max_queued_requests is ", max_queued, "."));
    return Refuse(std::move(refused), full);
  }
  if (must_post_wake) post([this] { OnPostedWake(); });
  WakeWorker(wake_at, now);
}

void RequestQueue::Refuse(std::unique_ptr<Request> request, const absl::Status& reason) {
  context_.tally.CountRefusal();
  request->Refuse(reason);
  request->exchange->ReleaseMessage();  // Recording the message would add to an overload.
  unanswered_.Add();
  replies_.AddRefused(std::move(request));
}

// By now the event loop has submitted every request that arrived with the one that posted this.
void RequestQueue::OnPostedWake() {
  const absl::Duration now = context_.Now();
  absl::Duration wake_at;
  {
    const MutexLock lock(mutex_);
    if (load_ == Load::kCheapWakePosted) load_ = Load::kCheap;
    wake_at = TimeToWakeWorker(now);
  }
  WakeWorker(wake_at, now);
  unanswered_.Subtract(1);
}

// In a job that batches, the first request waits until the batch is full or its batch_wait is over.
absl::Duration RequestQueue::TimeToRunFirst() const {
  if (waiting_.empty()) return absl::InfiniteDuration();
  const Request& first = *waiting_.front();
  const ServingConfig& config = *first.job->serving;
  if (std::ssize(waiting_) >= config.max_batch_rows) return -absl::InfiniteDuration();
  return first.arrived_at + config.batch_wait;
}

absl::Duration RequestQueue::TimeToWakeWorker(absl::Duration now) const {
  const bool has_quick_worker = busy_workers_ > 0 && load_ != Load::kCostly;
  return std::max(TimeToRunFirst(), has_quick_worker ? now + kMaxWaitForBusyWorker : now);
}

void RequestQueue::WakeWorker(absl::Duration wake_at, absl::Duration now) {
  if (wake_at <= now) {
    task_.Wake();
  } else if (wake_at != absl::InfiniteDuration()) {
    task_.WakeAt(wake_at);
  }
}

RequestQueue::Assignment RequestQueue::Assign(absl::Duration now) {
  Assignment next;
  if (TimeToRunFirst() <= now) {
    const int64_t max_count = waiting_.front()->job->serving->max_batch_rows;
    const auto end = waiting_.begin() + std::min(std::ssize(waiting_), max_count);
    next.requests.assign(std::make_move_iterator(waiting_.begin()), std::make_move_iterator(end));
    waiting_.erase(waiting_.begin(), end);
    ++busy_workers_;
  }
  if (load_ != Load::kCostly) next.sender = ReplyQueue::Sender::kCallingWorker;
  next.wake_at = TimeToWakeWorker(now);
  return next;
}

void RequestQueue::RunTurn() {
  RequestRunner runner(&context_, &cancelled_);
  absl::Duration now = context_.Now();
  const absl::Duration end_of_turn = now + kTurnLength;
  Assignment next;
  {
    const MutexLock lock(mutex_);
    next = Assign(now);
  }
  while (true) {
    WakeWorker(next.wake_at, now);
    if (next.requests.empty()) break;
    const absl::Duration start = context_.Now();
    runner.Start(std::move(next.requests));
    for (FinishedRequests done = runner.RunNext(); !done.requests.empty(); done = runner.RunNext())
      replies_.Add(std::move(done), next.sender);
    now = context_.Now();

    const MutexLock lock(mutex_);
    --busy_workers_;
    if (now - start >= kCheapRequest) {
      load_ = Load::kCostly;
    } else if (load_ == Load::kCostly) {
      load_ = Load::kCheap;
    }
    next = now <= end_of_turn ? Assign(now) : Assignment{.wake_at = TimeToWakeWorker(now)};
  }
  replies_.SendHeld();
}

size_t RequestQueue::queued() const {
  const MutexLock lock(mutex_);
  return waiting_.size();
}

}  // namespace graphtap
