#include "recorder/run_step.h"

#include "recorder/held_events.h"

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

}  // namespace

StepOutcome RunStep(const StepArguments& step, StepRecorder* recorder) {
  StepOutcome outcome{.fetched = std::vector<Tensor>(), .number = step.options.step};
  if (recorder != nullptr) outcome.number = recorder->Begin(step.request_ids, &step.model);
  if (step.accept == nullptr) {
    RunGraph(step, recorder, outcome);
  } else if (!RunTentatively(step, recorder, outcome)) {
    return outcome;
  }
  if (recorder != nullptr) {
    const LivePlan& plan = step.plan != nullptr ? *step.plan : step.model.step();
    recorder->RecordTapsAndBlackBox(plan, step.feeds, outcome.fetched);
  }
  return outcome;
}

}  // namespace graphtap
