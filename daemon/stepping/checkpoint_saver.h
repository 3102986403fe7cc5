#pragma once

#include <functional>
#include <optional>
#include <thread>

#include "daemon/versions/checkpoints.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// Saves a job's checkpoints on a thread of its own, so that a slow or frozen disk holds up no step.
// Any thread may call is_failing(), and one thread at a time may call the rest.
class CheckpointSaver {
 public:
  // `on_failure` is called on the saving thread.
  CheckpointSaver(std::string directory, std::function<void(const absl::Status&)> on_failure)
      : directory_(std::move(directory)), on_failure_(std::move(on_failure)) {}

  // Starts to save `checkpoint`, which replaces one that is still waiting. An error counts as a
  // save that failed.
  void Save(absl::StatusOr<Checkpoint> checkpoint);

  // Waits until all are saved, and returns how the last one went.
  absl::Status Finish();

  // Whether the last save failed, or the current one has taken very long.
  bool is_failing() const;

 private:
  void Work();

  const std::string directory_;
  const std::function<void(const absl::Status&)> on_failure_;

  mutable Mutex mutex_;
  std::optional<absl::StatusOr<Checkpoint>> waiting_ ABSL_GUARDED_BY(mutex_);

  // When the current save began. Nothing if there is no thread, or it is about to end.
  std::optional<absl::Duration> saving_since_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace graphtap
