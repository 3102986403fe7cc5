#include "recorder/run_step.h"

#include <absl/strings/str_cat.h>

#include "recorder/held_events.h"
#include "recorder/profiles/tensor_profiler.h"
#include "runtime/graph/names.h"

namespace graphtap {
namespace {

// Runs the graph with `first_listener`, if there is one, before the step's own listeners.
void RunGraph(const StepArguments& step, Listener* first_listener, StepOutcome& outcome) {
  RunOptions options = step.options;
  std::vector<Listener*> listeners;
  if (first_listener != nullptr && options.listeners.empty()) {
    options.listeners = {&first_listener, 1};
  } else if (first_listener != nullptr) {
    listeners.reserve(1 + options.listeners.size());
    listeners.push_back(first_listener);
    listeners.insert(listeners.end(), options.listeners.begin(), options.listeners.end());
    options.listeners = listeners;
  }
  options.step = outcome.number;

  if (step.clock != nullptr) outcome.started_at = step.clock->Elapsed();
  if (options.timeout <= absl::ZeroDuration()) {
    outcome.fetched = absl::DeadlineExceededError("");
  } else if (step.plan != nullptr) {
    outcome.fetched = step.plan->RunWith(step.feeds, options);
  } else {
    const absl::Status init = step.model.Initialize(options.listeners, options.cancelled);
    outcome.has_init_failed = !init.ok();
    options.timeout = std::min(options.timeout, step.model.step_timeout());
    outcome.fetched = init.ok() ? step.model.step().RunWith(step.feeds, options) : init;
  }
  if (step.clock != nullptr) outcome.ended_at = step.clock->Elapsed();
}

// Returns whether the step was accepted. Only then does `recorder` hear what it said.
bool RunTentatively(const StepArguments& step, StepRecorder* recorder, StepOutcome& outcome) {
  HeldEvents held;
  RunGraph(step, &held, outcome);
  if (!outcome.fetched.ok() || held.has_overflowed() || held.has_failed_check() ||
      !step.accept(*outcome.fetched)) {
    held.Discard();
    outcome.fetched = absl::AbortedError("the step was discarded");
    return false;
  }
  if (recorder != nullptr) held.Replay(*recorder);
  return true;
}

const LivePlan& PlanOf(const StepArguments& step) {
  return step.plan != nullptr ? *step.plan : step.model.step();
}

// Has `recorder` hear of the op to blame, if that can be found. Otherwise returns why not.
std::string FindCulprit(const StepArguments& step, absl::Duration time_used,
                        StepRecorder& recorder) {
  const LivePlan& plan = PlanOf(step);
  if (plan.recipe().spec.check_numerics != NumericsCheck::kOff) return "no op is to blame";
  if (plan.changes_state()) {
    return "the step changes state, writes a file or draws random numbers, so it was not run again "
           "to find the op; check_numerics would name it";
  }
  RunOptions options = step.options;
  if (step.plan == nullptr) options.timeout = std::min(options.timeout, step.model.step_timeout());
  options.timeout -= time_used;
  // The reply waits for this, and must not be made late by it.
  if (options.timeout < std::max(4 * time_used, 2 * step.model.rerun().last_duration()))
    return "there was no time to run the step again";
  const absl::Status status = step.model.rerun().Run(step.model.session(), plan.recipe().spec,
                                                     step.feeds, options, recorder);
  if (status.ok()) return "running the step again found no op to blame";
  return absl::StrCat("the step could not be run again to find the op, as ", status.message());
}

// `bad` is one of `outputs`.
[[gnu::cold]] void RecordBadOutput(const StepArguments& step, std::span<const Tensor> outputs,
                                   const Tensor& bad, absl::Duration time_used,
                                   StepRecorder& recorder) {
  if (!recorder.notes().culprit.empty()) return;
  const std::string reason = FindCulprit(step, time_used, recorder);
  if (!recorder.notes().culprit.empty()) return;
  const StepRecipe& recipe = PlanOf(step).recipe();
  const size_t index = &bad - outputs.data();
  const Statistics statistics = Statistics::Of(bad);
  recorder.RecordBadOutput(
      SplitTensorName(recipe.spec.fetches[index]).first,
      absl::StrCat("output '", recipe.fetch_keys[index], "' (", DTypeName(bad.dtype()), " ",
                   ShapeText(bad.shape()), "): ", statistics.nans, " NaN, ", statistics.infinities,
                   " Inf; ", reason));
}

}  // namespace

StepOutcome RunStep(const StepArguments& step, StepRecorder* recorder) {
  StepOutcome outcome{.fetched = std::vector<Tensor>(), .number = step.options.step};
  if (recorder != nullptr)
    outcome.number = recorder->Begin(step.request_ids, &step.model, step.contexts);
  if (step.accept == nullptr) {
    RunGraph(step, recorder, outcome);
  } else if (!RunTentatively(step, recorder, outcome)) {
    return outcome;
  }
  if (recorder == nullptr) return outcome;

  step.model.profiler().AddStep(
      step.model, PlanOf(step).recipe(), step.feeds,
      outcome.fetched.ok() ? *outcome.fetched : std::span<const Tensor>());
  const Tensor* const bad =
      outcome.fetched.ok() ? FindBadOutput(step.model.check_outputs(), *outcome.fetched) : nullptr;
  outcome.has_bad_output = bad != nullptr;
  if (bad != nullptr && step.accept == nullptr) {
    RecordBadOutput(step, *outcome.fetched, *bad, outcome.ended_at - outcome.started_at, *recorder);
    if (step.clock != nullptr) outcome.ended_at = step.clock->Elapsed();
  }
  recorder->RecordTapsAndBlackBox(PlanOf(step), step.feeds, outcome.fetched);
  return outcome;
}

bool CheckShareOfStep(const StepArguments& share, const std::vector<Tensor>& outputs,
                      StepRecorder& recorder) {
  recorder.TurnTo(share.request_ids, share.contexts);
  const Tensor* const bad = FindBadOutput(share.model.check_outputs(), outputs);
  if (bad == nullptr) return false;
  RecordBadOutput(share, outputs, *bad, absl::ZeroDuration(), recorder);
  recorder.RecordTapsAndBlackBox(PlanOf(share), share.feeds, outputs);
  return true;
}

}  // namespace graphtap
