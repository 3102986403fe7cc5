#pragma once

#include <map>
#include <memory>
#include <string>

#include "daemon/config/job_config.h"
#include "daemon/versions/checkpoints.h"
#include "daemon/versions/stream_plans.h"
#include "graphtap/base/mutex.h"
#include "recorder/port.h"
#include "runtime/load/model_file.h"

namespace graphtap {

// A signature, ready to be called.
struct Endpoint {
  Ports AllInputs() const {
    Ports all = inputs;
    all.insert(all.end(), optional_inputs.begin(), optional_inputs.end());
    return all;
  }

  std::string name;
  std::string method;
  Ports inputs;
  Ports outputs;
  Ports optional_inputs;                           // The plan uses their stored values.
  absl::StatusOr<const LivePlan*> plan = nullptr;  // A model may have signatures that cannot run.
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
  static absl::StatusOr<std::shared_ptr<Version>> Load(const std::shared_ptr<const JobConfig>& job,
                                                       const Source& source,
                                                       const RunOptions& options);

  int64_t number() const { return origin_.version; }

  // This has a fingerprint only if the job checkpoints.
  const ModelOrigin& origin() const { return origin_; }
  const JobConfig& job() const { return *job_; }
  Model& model() { return model_; }
  const Model& model() const { return model_; }
  const StreamPlans& stream() const { return stream_; }
  const std::map<std::string, Endpoint, std::less<>>& endpoints() const { return endpoints_; }

  const std::string& path() const { return path_; }
  ModelFile::Kind kind() const { return file_.kind; }

  // The directory of the model's main file.
  std::string directory() const { return file_.directory(); }

  // An empty name stands for the job's default. Fails if the endpoint has no plan.
  absl::StatusOr<const Endpoint*> FindEndpoint(
      absl::string_view name,
      absl::StatusCode if_unknown = absl::StatusCode::kInvalidArgument) const;

  // In a job that serves, there always is one with a plan.
  const Endpoint& DefaultOrFirstEndpoint() const;

  // Returns `endpoint` with the `optional` ports among its inputs, and with only the `outputs` that
  // are named, if any are. The first call for each choice makes a plan. Once there are too many
  // plans, the result may have other outputs too.
  absl::StatusOr<const Endpoint*> Specialize(const Endpoint& endpoint, const Ports& optional,
                                             std::span<const std::string> outputs) const;

  // The model's warnings, and those about its device.
  std::vector<std::string> warnings() const;

 private:
  Version(std::shared_ptr<const JobConfig> job, ModelOrigin origin, Model model)
      : job_(std::move(job)), origin_(std::move(origin)), model_(std::move(model)) {}

  static absl::StatusOr<std::shared_ptr<Version>> Prepare(std::shared_ptr<const JobConfig> job,
                                                          const Source& source, Device device,
                                                          const RunOptions& options);
  static absl::StatusOr<std::shared_ptr<Version>> PrepareAndCompare(
      const std::shared_ptr<const JobConfig>& job, const Source& source, const RunOptions& options);
  absl::Status PrepareEndpoints();
  Endpoint WithPlan(Endpoint endpoint, StepRecipe recipe) const;
  absl::string_view DefaultName() const;

  const std::shared_ptr<const JobConfig> job_;
  const ModelOrigin origin_;
  mutable Model model_;  // A request can add a plan to it.
  std::string path_;
  ModelFile file_;
  StreamPlans stream_;
  std::map<std::string, Endpoint, std::less<>> endpoints_;
  std::vector<std::string> device_warnings_;

  mutable Mutex variants_mutex_;

  // What Specialize() has made, by name, the keys of the optional inputs, "" and those of the
  // outputs.
  mutable std::map<std::vector<std::string>, Endpoint> variants_ ABSL_GUARDED_BY(variants_mutex_);
};

}  // namespace graphtap
