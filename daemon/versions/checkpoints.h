// A job's state and input position, in one TensorFlow checkpoint.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/config/job_config.h"
#include "daemon/data/input_files.h"

namespace graphtap {

struct JobProgress {
  int64_t steps = 0;
  InputPosition input;
};

// The model that a checkpoint belongs to.
struct ModelOrigin {
  int64_t version = 0;
  std::string fingerprint;

  // Whether this is the only version that the job could be running. A checkpoint of format version
  // 1 does not name its model, so it is restored only if this is true.
  bool is_only_choice = true;
};

struct Checkpoint {
  int64_t steps = 0;
  std::map<std::string, Tensor> tensors;
};

// Takes a snapshot in memory, which later steps do not change. It touches no file.
absl::StatusOr<Checkpoint> TakeCheckpoint(const JobConfig& job, const ModelOrigin& origin,
                                          const Session& session, const JobProgress& progress);

// A crash at any moment leaves this checkpoint or the one before it.
absl::Status SaveCheckpoint(const std::string& directory, const Checkpoint& checkpoint);

// The version of the model that made the checkpoint there, if there is one that says so.
std::optional<int64_t> FindCheckpointsVersion(const std::string& directory);

// Gives `session` the state in the job's checkpoint. If there is no checkpoint, it changes nothing,
// and returns a progress of zero steps.
absl::StatusOr<JobProgress> RestoreCheckpoint(const CheckpointConfig& config,
                                              const ModelOrigin& origin, Session& session);

}  // namespace graphtap
