#pragma once

#include <map>
#include <memory>
#include <string>

#include "daemon/config/job_config.h"
#include "daemon/port.h"
#include "daemon/stream/checkpoints.h"
#include "daemon/stream/stream_plans.h"

namespace graphtap {

// A signature, ready to be called.
struct Endpoint {
  std::string name;
  std::string method;
  Ports inputs;
  Ports outputs;
  absl::StatusOr<const LivePlan*> plan = nullptr;  // A model may have some that cannot run here.
  bool is_batchable = false;
};

// One loaded copy of a job's model, with every plan that the job needs of it.
class Version {
 public:
  struct Source {
    int64_t number = 0;
    std::string path;
    bool takes_steps = true;     // If not, it only serves, and the job's checkpoint is not its own.
    bool is_only_choice = true;  // As in ModelOrigin.
  };

  // If the job serves, streams or checkpoints, this also runs its init nodes under `options`.
  static absl::StatusOr<std::shared_ptr<Version>> Load(std::shared_ptr<const JobConfig> job,
                                                       const Source& source,
                                                       const RunOptions& options);

  int64_t number() const { return origin_.version; }
  const ModelOrigin& origin() const {
    return origin_;
  }  // With a fingerprint if the job checkpoints.
  const JobConfig& job() const { return *job_; }
  Model& model() { return model_; }
  const Model& model() const { return model_; }
  const StreamPlans& stream() const { return stream_; }
  const std::map<std::string, Endpoint, std::less<>>& endpoints() const { return endpoints_; }

  // An empty name stands for the job's default. The endpoint's plan is sound.
  absl::StatusOr<const Endpoint*> FindEndpoint(absl::string_view name) const;

 private:
  Version(std::shared_ptr<const JobConfig> job, ModelOrigin origin, Model model)
      : job_(std::move(job)), origin_(std::move(origin)), model_(std::move(model)) {}

  absl::Status PrepareEndpoints();
  void AddEndpoint(Endpoint endpoint, StepRecipe recipe);
  absl::string_view DefaultName() const;

  const std::shared_ptr<const JobConfig> job_;
  const ModelOrigin origin_;
  Model model_;
  StreamPlans stream_;
  std::map<std::string, Endpoint, std::less<>> endpoints_;
};

}  // namespace graphtap
