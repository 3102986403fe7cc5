#include "recorder/model.h"

#include <cstdlib>

#include "base/status.h"
#include "graphtap/runtime/npy.h"
#include "recorder/profiles/tensor_profiler.h"
#include "recorder/signatures.h"
#include "runtime/load/model_file.h"

namespace graphtap {
namespace {

std::string DescribeUnplanned(const std::vector<const Node*>& nodes) {
  constexpr size_t kMaxNamed = 20;
  std::string text = "no fetch or target depends on these, so they will never run:";
  for (size_t i = 0; i < std::min(nodes.size(), kMaxNamed); ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : " ", nodes[i]->shown_op(), " '", nodes[i]->shown_name(),
                    "'");
  }
  if (nodes.size() > kMaxNamed) absl::StrAppend(&text, " and ", nodes.size() - kMaxNamed, " more");
  return text;
}

bool DoesAnything(const StepSpec& spec) { return !spec.fetches.empty() || !spec.targets.empty(); }

// Puts the tensors' names in place of a signature's keys.
absl::Status Translate(const std::map<std::string, SignatureTensor>& tensors,
                       absl::string_view what, std::vector<std::string>& names) {
  for (std::string& name : names) {
    ASSIGN_OR_RETURN(const SignatureTensor info, FindByKey(tensors, what, name));
    if (info.name.empty()) {
      return absl::UnimplementedError(absl::StrCat(
          "the ", what, " '", name, "' is sparse or ragged; name its tensors without a signature"));
    }
    name = info.name;
  }
  return absl::OkStatus();
}

// The error for a missing feed names a placeholder, and it is the key that a user must give.
absl::Status AddUnfedKeys(const absl::Status& status, const Signature& signature,
                          const std::vector<std::string>& fed) {
  if (!absl::IsInvalidArgument(status)) return status;
  std::string text(status.message());
  for (const auto& [key, input] : signature.inputs) {
    if (std::ranges::count(fed, key) == 0)
      absl::StrAppend(&text, "; the signature's input '", key, "' is not fed");
  }
  return absl::InvalidArgumentError(text);
}

// Another signature may know an omitted input by another key.
PayloadRules WithTensorsOfKeys(PayloadRules rules,
                               const std::map<std::string, Signature>& signatures) {
  const std::set<std::string> keys = rules.omitted;
  for (const auto& [name, signature] : signatures) {
    for (const auto* const tensors : {&signature.inputs, &signature.optional_inputs}) {
      for (const auto& [key, tensor] : *tensors) {
        if (keys.contains(key)) rules.omitted.insert(tensor.name);
      }
    }
  }
  return rules;
}

absl::StatusOr<LoadedModel> Open(const ModelSpec& spec, const std::atomic<bool>* cancelled) {
  LoadOptions options{
      spec.tags, spec.session, {.timeout = spec.step_timeout, .cancelled = cancelled}};
  if (const char* const passes = std::getenv("GRAPHTAP_PASSES"); passes != nullptr) {
    ASSIGN_OR_RETURN(options.session.disabled_passes,
                     Within("GRAPHTAP_PASSES", ParseDisabledPasses(passes)));
  }
  return LoadModel(spec.path, options);
}

}  // namespace

absl::StatusOr<Model> Model::Load(const ModelSpec& spec, const std::atomic<bool>* cancelled) {
  Model model;
  ASSIGN_OR_RETURN(model.loaded_, Open(spec, cancelled));
  const LoadedModel& loaded = model.loaded_;
  ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Find(spec.path));
  model.sources_ = std::make_unique<SourceLines>(file.path, loaded.graph);
  model.step_timeout_ = spec.step_timeout;
  model.check_numerics_ = spec.check_numerics;
  model.check_outputs_ = spec.check_outputs;
  model.payload_rules_ = WithTensorsOfKeys(spec.payload_rules, loaded.signatures);
  model.profiling_ = spec.profiling;
  model.profiler_ = std::make_shared<TensorProfiler>();
  model.runs_pruned_ = spec.runs_pruned;
  // ONNX Runtime checks shapes, and the importer relies on their ranks.
  model.checks_feed_shapes_ = !spec.takes_any_shape || file.kind == ModelFile::Kind::kOnnx;
  if (spec.is_replayable || spec.black_box_bytes > 0) {
    ASSIGN_OR_RETURN(model.black_box_, BlackBox::Create(spec));
  }
  StepRecipe recipe{.signature = spec.signature, .fetch_keys = spec.fetches};
  for (const auto& [tensor, npy_path, value] : spec.feeds) {
    recipe.feed_keys.push_back(tensor);
    ASSIGN_OR_RETURN(
        model.feeds_.emplace_back(),
        value.has_value() ? value : Within("feed '" + tensor + "'", ReadNpy(npy_path)));
  }
  std::ranges::copy(spec.streamed, std::back_inserter(recipe.feed_keys));
  recipe.spec = {recipe.feed_keys, spec.fetches, spec.targets};
  StepSpec& step = recipe.spec;
  Signature signature;
  if (!spec.signature.empty()) {
    ASSIGN_OR_RETURN(signature, FindByKey(loaded.signatures, "signature", spec.signature));
    if (step.fetches.empty()) {
      for (const auto& [key, output] : signature.outputs) step.fetches.push_back(key);
      recipe.fetch_keys = step.fetches;
    }
    std::map<std::string, SignatureTensor> inputs = signature.optional_inputs;
    inputs.insert(signature.inputs.begin(), signature.inputs.end());
    RETURN_IF_ERROR(Translate(inputs, "input", step.feeds));
    RETURN_IF_ERROR(Translate(signature.outputs, "output", step.fetches));
  }
  const absl::StatusOr<const LivePlan*> plan = model.Prepare(recipe);
  if (!plan.ok()) return AddUnfedKeys(plan.status(), signature, recipe.feed_keys);
  model.step_ = *plan;
  step.feeds.resize(spec.feeds.size());
  ASSIGN_OR_RETURN(
      model.init_,
      Within("init", loaded.session->Prepare({.feeds = step.feeds,
                                              .targets = spec.init,
                                              .checks_feed_shapes = model.checks_feed_shapes_})));
  if (spec.streamed.empty()) RETURN_IF_ERROR(model.step().CheckFeeds(model.feeds_));
  return model;
}

absl::StatusOr<const LivePlan*> Model::Prepare(StepRecipe recipe) {
  StepSpec& spec = recipe.spec;
  spec.check_numerics = check_numerics_;
  spec.checks_feed_shapes = checks_feed_shapes_;
  if (runs_pruned_ && DoesAnything(spec)) {
    ASSIGN_OR_RETURN(const std::vector<std::string> pruned, FindPrunedLogging(loaded_.graph, spec));
    std::ranges::copy(pruned, std::back_inserter(spec.targets));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan, session().Prepare(spec));
  auto live = std::make_unique<LivePlan>(std::move(recipe), std::move(plan));
  const MutexLock lock(plans_->mutex);
  if (!plans_->taps.empty()) RETURN_IF_ERROR(ApplyTaps(plans_->taps, *live));
  return plans_->all.emplace_back(std::move(live)).get();
}

absl::StatusOr<TapMatches> Model::FindTapped(const Tap& tap) const {
  TapMatches all;
  absl::Status error = absl::FailedPreconditionError("there is no step");
  std::set<std::string> seen;
  const MutexLock lock(plans_->mutex);
  for (const auto& plan : plans_->all) {
    if (!DoesAnything(plan->recipe().spec)) continue;
    const absl::StatusOr<TapMatches> matches =
        MatchTap(loaded_.graph, plan->recipe().spec, plan->Translate(tap).tensor);
    if (!matches.ok()) {
      // If any plan's error gives a reason or suggests a name, it is the longest one.
      if (matches.status().message().size() > error.message().size()) error = matches.status();
      continue;
    }
    std::ranges::copy_if(matches->tensors, std::back_inserter(all.tensors),
                         [&](const std::string& name) { return seen.insert(name).second; });
    all.notices = matches->notices;
  }
  if (all.tensors.empty()) return error;
  return all;
}

absl::Status Model::StartTaps(const std::vector<Tap>& taps) {
  for (const Tap& tap : taps) {
    const absl::StatusOr<TapMatches> matches = FindTapped(tap);
    // This code means that the name is right, but its tensor is a resource or is not computed.
    if (absl::IsFailedPrecondition(matches.status())) {
      notices_.emplace_back(matches.status().message());
      continue;
    }
    RETURN_IF_ERROR(matches.status());
    std::ranges::copy(matches->notices, std::back_inserter(notices_));
  }
  return SetTaps(taps);
}

absl::Status Model::SetTaps(const std::vector<Tap>& taps) {
  const MutexLock lock(plans_->mutex);
  if (taps == plans_->taps) return absl::OkStatus();
  plans_->taps = taps;
  for (const auto& plan : plans_->all) RETURN_IF_ERROR(ApplyTaps(taps, *plan));
  return absl::OkStatus();
}

absl::Status Model::ApplyTaps(std::vector<Tap> taps, LivePlan& plan) const {
  for (Tap& tap : taps) tap = plan.Translate(tap);
  ASSIGN_OR_RETURN(const StepSpec spec, AddTaps(loaded_.graph, plan.recipe().spec, taps));
  std::unique_ptr<Plan> tapped;
  if (spec.graph != nullptr) {
    ASSIGN_OR_RETURN(tapped, session().Prepare(spec));
  }
  plan.SetTapped(std::move(tapped));
  return absl::OkStatus();
}

std::vector<std::string> Model::warnings() const {
  std::vector<std::string> all = notices_;
  const std::vector<const Node*> unplanned = session().UnplannedLoggingNodes();
  if (!unplanned.empty()) all.push_back(DescribeUnplanned(unplanned));
  return all;
}

absl::Status Model::Initialize(std::span<Listener* const> listeners,
                               const std::atomic<bool>* cancelled) {
  if (const std::unique_ptr<EarlyInit> early = std::move(early_init_)) {
    for (Listener* const listener : listeners) early->held.Replay(*listener);
    return early->status;
  }
  if (init_ == nullptr) return absl::OkStatus();
  StepNotes notes;
  std::vector<Listener*> all(listeners.begin(), listeners.end());
  all.push_back(&notes);
  RETURN_IF_ERROR(init_->RunWith(feeds_, {all, step_timeout_, cancelled}).status());
  init_.reset();  // Variables that only this plan could write now count as constants.
  if (black_box_ != nullptr) black_box_->NoteInit(notes, session().change_count());
  return absl::OkStatus();
}

absl::Status Model::InitializeAhead(const std::atomic<bool>* cancelled) {
  auto early = std::make_unique<EarlyInit>();
  Listener* const listener = &early->held;
  early->status = Initialize({&listener, 1}, cancelled);
  early_init_ = std::move(early);
  return early_init_->status;
}

}  // namespace graphtap
