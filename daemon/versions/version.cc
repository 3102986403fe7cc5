#include "daemon/versions/version.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "daemon/messages/call.h"
#include "daemon/messages/kserve/triton_model.h"
#include "daemon/versions/cpu_comparison.h"
#include "daemon/versions/warm_up.h"
#include "recorder/signatures.h"
#include "runtime/plan/subgraph.h"

namespace graphtap {
namespace {

// Each choice of optional inputs and of outputs has a plan of its own, with its own packed copy of
// the weights.
constexpr size_t kMaxVariants = 32;
constexpr size_t kMaxAvoidableVariants = 4;

ModelSpec SpecFor(const JobConfig& job, const std::string& path) {
  ModelSpec spec = job.model;
  spec.path = path;
  spec.is_replayable = job.serving && job.serving->keeps_payloads();
  spec.takes_any_shape = job.serving.has_value();
  // In a job that only serves, these describe requests, and there is no step of the job's own to
  // plan.
  if (job.serving && !job.every) {
    spec.signature.clear();
    spec.fetches.clear();
    spec.targets.clear();
  }
  if (job.infeed && job.infeed->enqueue.empty()) {
    for (const InfeedConfig::Feed& feed : job.infeed->feeds) spec.streamed.push_back(feed.tensor);
  }
  return spec;
}

Ports ToPorts(const auto& tensors) {
  Ports ports;
  for (const auto& [key, info] : tensors)
    ports.push_back({key, info.name, info.dtype, info.shape, info.labels});
  return ports;
}

// The placeholders that a step depends on, in the order of the graph.
absl::StatusOr<Ports> FindPlaceholders(const std::shared_ptr<const Graph>& graph,
                                       const StepSpec& spec) {
  ASSIGN_OR_RETURN(const Subgraph step, ResolveStep(graph, spec));
  const std::vector<bool> is_needed = FindNeeded(step);
  Ports ports;
  for (size_t i = 0; i < is_needed.size(); ++i) {
    const std::string name(graph->nodes()[i].name);
    if (!is_needed[i] || graph->nodes()[i].op != "Placeholder") continue;
    ASSIGN_OR_RETURN(ports.emplace_back(), DescribePort(*graph, name, name));
  }
  return ports;
}

absl::StatusOr<Endpoint> EndpointFromConfig(const JobConfig& job,
                                            const std::shared_ptr<const Graph>& graph,
                                            StepSpec step) {
  Endpoint endpoint{.method = "tensorflow/serving/predict"};
  auto inputs = job.serving->inputs;
  auto outputs = job.serving->outputs;
  if (job.triton != nullptr && inputs.empty() && outputs.empty()) {
    for (const auto& input : job.triton->config.input())
      inputs.emplace_back(input.name(), input.name());
    for (const auto& output : job.triton->config.output())
      outputs.emplace_back(output.name(), output.name());
  }
  if (outputs.empty()) {
    for (const std::string& fetch : job.model.fetches) outputs.emplace_back(fetch, fetch);
  }
  if (outputs.empty()) {
    return InvalidArgument(
        R"(the model has no signature, so to serve it a config must name its outputs, as in outputs = { y = "y:0" })");
  }
  for (const auto& [key, tensor] : outputs) {
    ASSIGN_OR_RETURN(endpoint.outputs.emplace_back(),
                     Within("outputs", DescribePort(*graph, key, tensor)));
    step.fetches.push_back(tensor);
  }
  for (const auto& [key, tensor] : inputs) {
    ASSIGN_OR_RETURN(endpoint.inputs.emplace_back(),
                     Within("inputs", DescribePort(*graph, key, tensor)));
  }
  if (endpoint.inputs.empty()) {
    ASSIGN_OR_RETURN(endpoint.inputs, FindPlaceholders(graph, step));
  }
  return endpoint;
}

absl::Status CheckOutputKeys(std::span<const std::string> keys, const Ports& outputs) {
  for (size_t i = 0; i < keys.size(); ++i) {
    if (std::ranges::count(outputs, keys[i], &Port::key) == 0) {
      return InvalidArgument("There is no output ", Named(keys[i]), ". The signature gives ",
                             ListKeys(outputs));
    }
    if (std::ranges::count(keys.first(i), keys[i]) > 0)
      return InvalidArgument("The output '", keys[i], "' is asked for twice.");
  }
  return absl::OkStatus();
}

// A mistyped name would leave in the log just what was to be kept out of it.
absl::Status CheckOmitted(const std::set<std::string>& names,
                          const std::map<std::string, Endpoint, std::less<>>& endpoints) {
  std::set<std::string> unknown = names;
  for (const auto& [name, endpoint] : endpoints) {
    for (const Ports& ports : {endpoint.AllInputs(), endpoint.outputs}) {
      for (const Port& port : ports) unknown.erase(port.key);
    }
  }
  if (unknown.empty()) return absl::OkStatus();
  return InvalidArgument("omit_inputs: no signature has the key '", *unknown.begin(), "'");
}

bool TakesAnyNumberOfRows(const Port& port) {
  return !port.shape.dims || (!port.shape.dims->empty() && (*port.shape.dims)[0] < 0);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Version>> Version::Load(const std::shared_ptr<const JobConfig>& job,
                                                       const Source& source,
                                                       const RunOptions& options) {
  RETURN_IF_ERROR(job->unsupported);
  const Device device = job->model.session.device;
  ASSIGN_OR_RETURN(std::shared_ptr<Version> version,
                   device == Device::kGpu && job->compares_with_cpu
                       ? PrepareAndCompare(job, source, options)
                       : Prepare(job, source, device, options));
  if (job->serving && job->serving->warms_up)
    RETURN_IF_ERROR(Within("warm-up", WarmUp(*version, options.cancelled)));
  return version;
}

absl::StatusOr<std::shared_ptr<Version>> Version::PrepareAndCompare(
    const std::shared_ptr<const JobConfig>& job, const Source& source, const RunOptions& options) {
  // What the init nodes say counts only once, though they run again if the CPU takes over.
  HeldEvents held;
  Listener* const holder = &held;
  RunOptions holding = options;
  holding.listeners = {&holder, 1};
  absl::StatusOr<std::shared_ptr<Version>> version = Prepare(job, source, Device::kGpu, holding);
  const absl::StatusOr<CpuComparison> comparison =
      version.ok() ? CompareWithCpu(**version, options.cancelled) : version.status();
  const bool differs = comparison.ok() && !comparison->difference.empty();
  const std::string reason = differs ? "on this GPU " + comparison->difference : "";
  if (differs && job->may_use_cpu) {
    version->reset();
    ASSIGN_OR_RETURN(*version, Prepare(job, source, Device::kCpu, options));
    (*version)->device_warnings_ = {"using the CPU, as " + reason};
    return version;
  }
  for (Listener* const listener : options.listeners) held.Replay(*listener);
  RETURN_IF_ERROR(differs ? absl::FailedPreconditionError(reason) : comparison.status());
  (*version)->device_warnings_ = comparison->warnings;
  return version;
}

absl::StatusOr<std::shared_ptr<Version>> Version::Prepare(std::shared_ptr<const JobConfig> job,
                                                          const Source& source, Device device,
                                                          const RunOptions& options) {
  const std::string& path = source.path;
  ModelSpec spec = SpecFor(*job, path);
  spec.session.device = device;
  ASSIGN_OR_RETURN(Model model, Model::Load(spec, options.cancelled));
  ModelOrigin origin{.version = source.number, .is_only_choice = source.is_only_choice};
  if (job->checkpoint) {
    ASSIGN_OR_RETURN(origin.fingerprint, FingerprintModel(path));
  }
  std::shared_ptr<Version> version(
      new Version(std::move(job), std::move(origin), std::move(model)));
  version->path_ = path;
  ASSIGN_OR_RETURN(version->file_, ModelFile::Find(path));
  const JobConfig& config = version->job();
  ASSIGN_OR_RETURN(version->stream_, StreamPlans::Prepare(config, version->model_));
  if (config.serving) RETURN_IF_ERROR(version->PrepareEndpoints());
  RETURN_IF_ERROR(CheckOmitted(config.model.payload_rules.omitted, version->endpoints_));
  if (config.serving && config.triton != nullptr) {
    const Endpoint& endpoint = version->DefaultOrFirstEndpoint();
    RETURN_IF_ERROR(Within("config.pbtxt",
                           config.triton->CheckDescribes(endpoint.AllInputs(), endpoint.outputs)));
  }
  RETURN_IF_ERROR(Within("taps", version->model_.StartTaps(config.model.taps)));
  if (config.serving || config.streams() || config.checkpoint)
    RETURN_IF_ERROR(
        Within("init", version->model_.Initialize(options.listeners, options.cancelled)));
  // The job restores again as it starts. Doing it here makes a checkpoint that does not fit
  // fail the load, while the old version still runs.
  if (config.checkpoint && source.takes_steps) {
    RETURN_IF_ERROR(
        RestoreCheckpoint(*config.checkpoint, version->origin_, version->model_.session())
            .status());
  }
  return version;
}

std::vector<std::string> Version::warnings() const {
  std::vector<std::string> all = model_.warnings();
  std::ranges::copy(device_warnings_, std::back_inserter(all));
  return all;
}

absl::string_view Version::DefaultName() const {
  return job_->model.signature.empty() ? absl::string_view(kDefaultSignature)
                                       : job_->model.signature;
}

Endpoint Version::WithPlan(Endpoint endpoint, StepRecipe recipe) const {
  StepSpec& spec = recipe.spec;
  for (const Port& port : endpoint.inputs) {
    spec.feeds.push_back(port.tensor);
    recipe.feed_keys.push_back(port.key);
  }
  for (const Port& port : endpoint.outputs) {
    spec.fetches.push_back(port.tensor);
    recipe.fetch_keys.push_back(port.key);
  }
  const bool is_dense =
      std::ranges::count(spec.feeds, "") + std::ranges::count(spec.fetches, "") == 0;
  endpoint.plan = Within("signature '" + endpoint.name + "'",
                         is_dense ? model_.Prepare(recipe)
                                  : absl::UnimplementedError("it has a sparse or ragged tensor"));
  endpoint.is_batchable = endpoint.plan.ok() && !(*endpoint.plan)->changes_state() &&
                          !endpoint.inputs.empty() &&
                          std::ranges::all_of(endpoint.inputs, TakesAnyNumberOfRows) &&
                          std::ranges::all_of(endpoint.outputs, TakesAnyNumberOfRows);
  return endpoint;
}

absl::StatusOr<const Endpoint*> Version::Specialize(const Endpoint& endpoint, const Ports& optional,
                                                    std::span<const std::string> outputs) const {
  RETURN_IF_ERROR(CheckOutputKeys(outputs, endpoint.outputs));
  const bool has_all_outputs = outputs.empty() || outputs.size() == endpoint.outputs.size();
  if (optional.empty() && has_all_outputs) return &endpoint;
  const auto is_unwanted = [&](const Port& port) {
    return !has_all_outputs && std::ranges::count(outputs, port.key) == 0;
  };
  std::vector<std::string> key = {endpoint.name};
  for (const Port& port : optional) key.push_back(port.key);
  key.emplace_back();
  for (const Port& port : endpoint.outputs) {
    if (!is_unwanted(port)) key.push_back(port.key);
  }

  const MutexLock lock(variants_mutex_);
  if (const auto found = variants_.find(key); found != variants_.end()) return &found->second;
  const bool whole_would_do = optional.empty() && !(*endpoint.plan)->changes_state();
  if (whole_would_do && variants_.size() >= kMaxAvoidableVariants) return &endpoint;
  if (variants_.size() == kMaxVariants) {
    return InvalidArgument("Requests have chosen the optional inputs and the outputs in ",
                           kMaxVariants,
                           " ways, which is the limit. Give the same ones as an earlier request.");
  }
  Endpoint variant = endpoint;
  std::ranges::copy(optional, std::back_inserter(variant.inputs));
  std::erase_if(variant.outputs, is_unwanted);
  const StepRecipe& whole = (*endpoint.plan)->recipe();
  variant = WithPlan(std::move(variant),
                     {.spec = {.targets = whole.spec.targets}, .signature = whole.signature});
  RETURN_IF_ERROR(variant.plan.status());
  // A weight or a setting has no row for each instance.
  if (!optional.empty()) variant.is_batchable = false;
  return &(variants_[key] = std::move(variant));
}

absl::Status Version::PrepareEndpoints() {
  for (const auto& [name, signature] : model_.signatures()) {
    if (absl::StartsWith(name, "__saved_model_")) continue;  // That is the model's init op.
    endpoints_[name] = WithPlan({name, signature.method, ToPorts(signature.inputs),
                                 ToPorts(signature.outputs), ToPorts(signature.optional_inputs)},
                                {.signature = name});
  }
  if (endpoints_.empty() || !job_->serving->outputs.empty()) {
    // The targets of a job with steps of its own belong to those.
    const std::vector<std::string> targets =
        job_->every ? std::vector<std::string>() : job_->model.targets;
    ASSIGN_OR_RETURN(Endpoint endpoint,
                     EndpointFromConfig(*job_, model_.shared_graph(), {.targets = targets}));
    endpoint.name = std::string(DefaultName());
    endpoints_[endpoint.name] = WithPlan(endpoint, {.spec = {.targets = targets}});
  }
  if (endpoints_.contains(DefaultName()) || !job_->model.signature.empty())
    return FindEndpoint("").status();
  const bool can_run =
      std::ranges::any_of(endpoints_, [](const auto& entry) { return entry.second.plan.ok(); });
  return can_run ? absl::OkStatus() : endpoints_.begin()->second.plan.status();
}

absl::StatusOr<const Endpoint*> Version::FindEndpoint(absl::string_view name,
                                                      absl::StatusCode if_unknown) const {
  if (name.empty()) name = DefaultName();
  const auto found = endpoints_.find(name);
  if (found == endpoints_.end()) {
    return absl::Status(if_unknown, absl::StrCat("Serving signature name: \"", name,
                                                 "\" not found in signature def"));
  }
  RETURN_IF_ERROR(found->second.plan.status());
  return &found->second;
}

const Endpoint& Version::DefaultOrFirstEndpoint() const {
  if (const auto found = endpoints_.find(DefaultName()); found != endpoints_.end())
    return found->second;
  return std::ranges::find_if(endpoints_, [](const auto& entry) { return entry.second.plan.ok(); })
      ->second;
}

}  // namespace graphtap
