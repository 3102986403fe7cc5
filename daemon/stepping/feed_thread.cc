#include "daemon/stepping/feed_thread.h"

#include "base/shortage.h"
#include "graphtap/base/clock.h"

namespace graphtap {

FeedThread::FeedThread(Options options, FirstError* error)
    : options_(std::move(options)), error_(*error) {
  error_.Report(options_.name, StartThread(thread_, [this] { Work(); }));
}

void FeedThread::Grant(int64_t iterations) {
  {
    const MutexLock lock(mutex_);
    backlog_ += iterations;
  }
  changed_.Signal();
}

void FeedThread::Stop() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.Signal();
  if (thread_.joinable()) thread_.join();
}

bool FeedThread::Pause(absl::Duration duration) {
  if (duration <= absl::ZeroDuration()) return !is_stopping_;
  const absl::Duration end = SystemClock().Elapsed() + duration;
  const MutexLock lock(mutex_);
  while (!is_stopping_) {
    if (!changed_.WaitFor(mutex_, end - SystemClock().Elapsed())) break;
  }
  return !is_stopping_;
}

// Returns false if it is time to stop.
bool FeedThread::AwaitGrant() {
  const MutexLock lock(mutex_);
  while (backlog_ <= 0 && !is_stopping_) changed_.Wait(mutex_);
  return !is_stopping_;
}

void FeedThread::Work() {
  if (!Pause(options_.delay)) return;
  while (!has_ended_ && AwaitGrant()) {
    // A batch is as large as its config and its data make it, so memory may run out.
    const absl::StatusOr<bool> result = CatchShortage(options_.iterate);
    // An iteration that was cut short on purpose has not failed.
    if (!result.ok() && !is_stopping_) error_.Report(options_.name, result.status());
    has_ended_ = !result.value_or(false);
    --backlog_;
    options_.on_progress();
  }
}

}  // namespace graphtap
