#include "daemon/data/feed_thread.h"

#include "base/shortage.h"
#include "base/status.h"

namespace graphtap {

void FirstError::Report(absl::string_view source, const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  status_.Update(Within(source, error));
  has_happened_ = !status_.ok();
}

absl::Status FirstError::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

FeedThread::FeedThread(Options options, FirstError* error)
    : options_(std::move(options)), error_(*error) {
  error_.Report(options_.name, StartThread(thread_, [this] { Work(); }));
}

void FeedThread::Grant(int64_t iterations) {
  std::unique_lock lock(mutex_);
  backlog_ += iterations;
  lock.unlock();
  changed_.notify_one();
}

void FeedThread::Stop() {
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  lock.unlock();
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

bool FeedThread::Pause(absl::Duration duration) {
  if (duration > absl::ZeroDuration()) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, absl::ToChronoNanoseconds(std::min(duration, absl::Hours(24 * 365))),
                      [&] { return is_stopping_.load(); });
  }
  return !is_stopping_;
}

void FeedThread::Work() {
  for (bool goes_on = Pause(options_.delay); goes_on;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return backlog_ > 0 || is_stopping_; });
    if (is_stopping_) return;
    lock.unlock();
    // A batch is as large as its config and its data make it.
    const absl::StatusOr<bool> result = CatchShortage(options_.iterate);
    // An iteration that was cut short on purpose has not failed.
    if (!result.ok() && !is_stopping_) error_.Report(options_.name, result.status());
    goes_on = result.value_or(false);
    has_ended_ = !goes_on;
    --backlog_;
    options_.on_progress();
  }
}

}  // namespace graphtap
