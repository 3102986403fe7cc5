#pragma once

#include <deque>

#include "graphtap/base/mutex.h"
#include "recorder/live_plan.h"
#include "recorder/payload_rules.h"
#include "recorder/step_notes.h"
#include "recorder/tap_values.h"

namespace graphtap {
namespace proto {
class BlackBox;
}
struct ModelSpec;

// Hashes the files that hold a model's graph and its variables' checksums. If an ONNX model has
// external data, the hash of that follows a hyphen. Records and checkpoints store the result.
absl::StatusOr<std::string> FingerprintModel(const std::string& path);

// A step that has just ended.
struct PastStep {
  const StepRecipe& recipe;
  std::span<const Tensor> feeds;
  const absl::StatusOr<std::vector<Tensor>>& fetched;
  const StepNotes& notes;
  int64_t change_count = 0;  // Session::change_count() before the step.
};

// Describes the steps of one loaded model, so that `graphtap replay` can run them again.
// Thread-safe.
class BlackBox {
 public:
  static absl::StatusOr<std::unique_ptr<BlackBox>> Create(const ModelSpec& spec);
  ~BlackBox();

  // Keeps the init nodes' random draws. Call it before any step.
  void NoteInit(const StepNotes& notes, int64_t change_count);

  // Keeps the statistics that the taps saw in the last few steps.
  void NoteTaps(int64_t step, const TapValues& taps);

  // Describes a step, without its tensors and without the taps.
  proto::BlackBox Describe(const PastStep& step) const;

  // Describes a step with its tensors and the taps, as far as the budget of bytes a minute allows.
  // Returns nothing once that budget is spent.
  std::optional<proto::BlackBox> Dump(const PastStep& step, const PayloadRules& rules);

 private:
  explicit BlackBox(const ModelSpec& spec);

  const double bytes_a_minute_;
  const size_t max_steps_;
  const std::unique_ptr<proto::BlackBox> constant_part_;
  int64_t changes_at_start_ = 0;

  Mutex mutex_;

  // For each recent step, a serialized BlackBox that has only its taps.
  std::deque<std::string> recent_taps_ ABSL_GUARDED_BY(mutex_);
  double bytes_left_ ABSL_GUARDED_BY(mutex_);
  absl::Duration refilled_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
