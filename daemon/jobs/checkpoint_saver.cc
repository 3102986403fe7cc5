#include "daemon/jobs/checkpoint_saver.h"

#include "base/shortage.h"
#include "base/status.h"
#include "graphtap/base/clock.h"

namespace graphtap {

void CheckpointSaver::Save(absl::StatusOr<Checkpoint> checkpoint) {
  {
    const std::lock_guard lock(mutex_);
    waiting_ = std::move(checkpoint);
    if (saving_since_) return;
    saving_since_ = SystemClock().Elapsed();
  }
  if (!StartThread(thread_, [this] { Work(); }).ok()) Work();
}

void CheckpointSaver::Work() {
  std::unique_lock lock(mutex_);
  while (waiting_) {
    const absl::StatusOr<Checkpoint> checkpoint = *std::exchange(waiting_, std::nullopt);
    saving_since_ = SystemClock().Elapsed();
    lock.unlock();
    const auto save = [&] { return SaveCheckpoint(directory_, *checkpoint); };
    const absl::Status status =
        Within("checkpoint", checkpoint.ok() ? CatchShortage(save) : checkpoint.status());
    lock.lock();
    status_ = status;
    lock.unlock();
    if (!status.ok()) on_failure_(status);
    lock.lock();
  }
  saving_since_.reset();
}

absl::Status CheckpointSaver::Finish() {
  thread_ = {};
  const std::lock_guard lock(mutex_);
  return status_;
}

bool CheckpointSaver::has_trouble() const {
  constexpr absl::Duration kLongestSave = absl::Minutes(5);
  const std::lock_guard lock(mutex_);
  return !status_.ok() ||
         (saving_since_ && SystemClock().Elapsed() - *saving_since_ > kLongestSave);
}

}  // namespace graphtap
