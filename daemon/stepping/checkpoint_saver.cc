#include "daemon/stepping/checkpoint_saver.h"

#include "base/shortage.h"
#include "base/status.h"
#include "graphtap/base/clock.h"

namespace graphtap {

void CheckpointSaver::Save(absl::StatusOr<Checkpoint> checkpoint) {
  {
    const MutexLock lock(mutex_);
    waiting_ = std::move(checkpoint);
    if (saving_since_) return;
    saving_since_ = SystemClock().Elapsed();
  }
  if (!StartThread(thread_, [this] { Work(); }).ok()) Work();
}

void CheckpointSaver::Work() {
  const MutexLock lock(mutex_);
  while (waiting_) {
    const absl::StatusOr<Checkpoint> checkpoint = *std::move(waiting_);
    waiting_.reset();
    saving_since_ = SystemClock().Elapsed();
    absl::Status status = checkpoint.status();
    if (status.ok()) {
      const MutexUnlock unlock(mutex_);
      status = CatchShortage([&] { return SaveCheckpoint(directory_, *checkpoint); });
    }
    status = Within("checkpoint", status);
    status_ = status;
    if (!status.ok()) {
      const MutexUnlock unlock(mutex_);
      on_failure_(status);
    }
  }
  saving_since_.reset();
}

absl::Status CheckpointSaver::Finish() {
  thread_ = {};
  const MutexLock lock(mutex_);
  return status_;
}

bool CheckpointSaver::is_failing() const {
  constexpr absl::Duration kLongestSave = absl::Minutes(5);
  const MutexLock lock(mutex_);
  return !status_.ok() ||
         (saving_since_ && SystemClock().Elapsed() - *saving_since_ > kLongestSave);
}

}  // namespace graphtap
