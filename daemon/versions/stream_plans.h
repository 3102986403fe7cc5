#pragma once

#include <memory>
#include <optional>

#include "daemon/config/job_config.h"
#include "daemon/data/feature_columns.h"

namespace graphtap {

// What the infeed and outfeed of a job need of one loaded model. Each is absent unless the config
// asks for it.
struct StreamPlans {
  static absl::StatusOr<StreamPlans> Prepare(const JobConfig& job, Model& model);

  std::optional<FeatureColumns> columns;
  std::unique_ptr<Plan> enqueue;
  std::unique_ptr<Plan> dequeue;

  // The model's profile has what goes through the queues under these names.
  StepRecipe enqueued;
  StepRecipe dequeued;
};

}  // namespace graphtap
