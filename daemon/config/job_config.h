// One [[job]]. docs/config.md describes each key. Relative paths have been resolved.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/config/stream_config.h"
#include "recorder/comparison/difference.h"
#include "recorder/model.h"

namespace graphtap {

struct TritonModel;

inline constexpr int64_t kMaxQueuedRequests = 65536;  // This is also the largest batch.
inline constexpr absl::Duration kMaxBatchWait = absl::Seconds(1);

// Which of a model's version directories to load.
struct VersionPolicy {
  size_t latest = 1;
  std::vector<int64_t> listed;  // If there are any, `latest` is ignored.
  std::map<std::string, int64_t> labels;
  absl::Duration poll_every = absl::Seconds(1);  // Zero looks only at the start and at a reload.
  std::string model_file;  // If this is set, it is the model's name in each version's directory.
};

// A model in an object store.
struct BucketConfig {
  std::string files() const { return cache + "/files"; }

  std::string url;
  std::string cache;  // The local directory for its copy.
};

struct ServingConfig {
  enum class Recording : uint8_t { kOff, kStatus, kFailures, kAll };

  bool keeps_payloads() const { return recording >= Recording::kFailures; }

  // Keys and tensors, for a model with no signature.
  std::vector<std::pair<std::string, std::string>> inputs;
  std::vector<std::pair<std::string, std::string>> outputs;

  absl::Duration timeout = absl::Seconds(30);
  absl::Duration grpc_timeout = timeout;
  size_t max_queued = 256;
  Recording recording = Recording::kStatus;
  double sample = 0;  // The share of the other requests whose payload is kept too.
  std::vector<std::string> recorded_headers;  // In lower case.
  absl::Duration slow_after = absl::Seconds(1);
  int64_t max_batch_rows = 1;
  absl::Duration batch_wait = absl::Milliseconds(2);
  bool warms_up = true;
};

// A candidate that is run on some of a job's requests, and answers none.
struct ShadowConfig {
  std::string model;
  double share = 0.1;
  Tolerance tolerance;
};

// A version that answers some of the requests that ask for no version.
struct CanaryConfig {
  int64_t version = 0;
  double share = 0.05;
  double max_failure_rate = 0.01;  // Over that of the other version.
};

struct CheckpointConfig {
  std::string directory;
  absl::Duration every = absl::Minutes(1);
  std::optional<int64_t> steps;
  bool adopts = false;  // The job may resume from a checkpoint that another model made.
};

struct JobConfig {
  bool streams() const { return infeed || outfeed; }

  // Where the config says that the model is.
  const std::string& model_location() const { return bucket ? bucket->url : model.path; }

  void SetBucketCache(std::string directory) {
    bucket->cache = std::move(directory);
    model.path = bucket->files();
  }

  // Puts the job's place in the config, and its name, before an error.
  absl::Status Locate(const absl::Status& error) const;

  std::string name;
  std::string where;  // "FILE:LINE", for errors.
  std::string text;   // This is equal for two jobs that are set up alike.
  ModelSpec model;
  std::optional<BucketConfig> bucket;         // If this is set, `model` has the path of the copy.
  std::shared_ptr<const TritonModel> triton;  // Null unless the model has Triton's layout.
  absl::Status unsupported;                   // If this is an error, no version can load.
  bool compares_with_cpu = true;  // Compare one step with the CPU when loading on a GPU.
  bool may_use_cpu = false;       // Fall back to the CPU if their results differ.
  VersionPolicy versions;
  std::optional<absl::Duration> every;
  std::optional<int64_t> steps;
  bool stop_on_error = false;
  std::optional<ServingConfig> serving;
  std::optional<InfeedConfig> infeed;
  std::optional<OutfeedConfig> outfeed;
  std::optional<CheckpointConfig> checkpoint;
  absl::Duration profile_every = absl::Minutes(10);
  std::optional<ShadowConfig> shadow;
  std::optional<CanaryConfig> canary;
  std::string rollback_file;  // It lists the canaries that were rolled back.
};

// `session` has the settings that all jobs share.
absl::StatusOr<JobConfig> ReadJob(ConfigTable& table, SessionOptions session,
                                  const std::string& state_directory);

}  // namespace graphtap
