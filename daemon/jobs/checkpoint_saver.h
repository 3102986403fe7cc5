#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "daemon/versions/checkpoints.h"

namespace graphtap {

// Saves a job's checkpoints on a thread that lasts as long as there are any, so that a slow or
// frozen disk holds up no step. The calls are for one thread at a time, but for has_trouble().
class CheckpointSaver {
 public:
  // `on_failure` is called on the saving thread.
  CheckpointSaver(std::string directory, std::function<void(const absl::Status&)> on_failure)
      : directory_(std::move(directory)), on_failure_(std::move(on_failure)) {}

  // It takes the place of one that is still waiting. An error counts as a save that failed.
  void Save(absl::StatusOr<Checkpoint> checkpoint);

  // Waits until all are saved, and returns how the last one went.
  absl::Status Finish();

  // The last one failed, or the disk has held it for very long.
  bool has_trouble() const;

 private:
  void Work();

  const std::string directory_;
  const std::function<void(const absl::Status&)> on_failure_;

  mutable std::mutex mutex_;
  std::optional<absl::StatusOr<Checkpoint>> waiting_;
  std::optional<absl::Duration> saving_since_;  // Nothing once the thread is about to end.
  absl::Status status_;
  std::jthread thread_;
};

}  // namespace graphtap
