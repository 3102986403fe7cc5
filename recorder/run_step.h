// The one way to run a step and record it: for a job's own steps, for requests, and for commands.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graphtap/base/clock.h"
#include "recorder/step_recorder.h"

namespace graphtap {

struct StepArguments {
  Model& model;

  // Null stands for the model's own step, which has the model's step_timeout, and which first runs
  // the init nodes unless they have succeeded before.
  const LivePlan* plan = nullptr;

  std::span<const Tensor> feeds;

  // The ids of the requests that the step serves. They must last until the recorder's step ends.
  std::span<const absl::string_view> request_ids;
  std::span<const absl::string_view> contexts;  // Their serialized RequestContexts, likewise.

  // The recorder is put before the listeners, and its step number replaces `options.step`.
  RunOptions options;

  // If this is set, the step is tentative: what it says is held back, and is recorded only if the
  // step succeeds, passes every check, and this function accepts its fetches.
  std::function<bool(std::span<const Tensor>)> accept;

  const Clock* clock = nullptr;  // If this is set, the step is timed.
};

struct StepOutcome {
  // A tentative step that was discarded has an error here.
  absl::StatusOr<std::vector<Tensor>> fetched;
  bool has_init_failed = false;

  // An output failed the model's check. Unless the step was tentative, that has been recorded.
  bool has_bad_output = false;

  int64_t number = 0;

  // When the graph ran, on Clock::Elapsed().
  absl::Duration started_at;
  absl::Duration ended_at;
};

// Begins a step in `recorder`, runs the graph, and records what it prints, asserts and taps, and
// its black box. The recorder's step stays open, so that the caller can add the fetches or a
// request before it ends it. `recorder` may be null, and then only the listeners hear the step.
StepOutcome RunStep(const StepArguments& step, StepRecorder* recorder);

// For a tentative step with a bad output, checks one request's share of it, and records what it
// finds for that request alone. `share` has the request's own id and feeds. Returns whether the
// outputs are bad.
bool CheckShareOfStep(const StepArguments& share, const std::vector<Tensor>& outputs,
                      StepRecorder& recorder);

}  // namespace graphtap
