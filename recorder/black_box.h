#pragma once

#include <deque>
#include <mutex>

#include "recorder/live_plan.h"
#include "recorder/step_notes.h"
#include "recorder/values.h"

namespace graphtap {
namespace proto {
class BlackBox;
}
struct ModelSpec;

// Of the files that hold a model's graph and its variables' checksums. That of an ONNX model's
// external data follows a hyphen, and a record may lack that part.
absl::StatusOr<std::string> FingerprintModel(const std::string& path);

// A step that has just ended.
struct PastStep {
  const StepRecipe& recipe;
  std::span<const Tensor> feeds;
  const absl::StatusOr<std::vector<Tensor>>& fetched;
  const StepNotes& notes;
  int64_t change_count = 0;  // The session's, before the step.
};

// Says what `graphtap replay` needs to know of one loaded model's steps. Thread-safe.
class BlackBox {
 public:
  static absl::StatusOr<std::unique_ptr<BlackBox>> Create(const ModelSpec& spec);
  ~BlackBox();

  // Call it before any step.
  void NoteInit(const StepNotes& notes, int64_t change_count);

  void NoteTaps(int64_t step, const TapValues& taps);

  // All but the tensors and the taps.
  proto::BlackBox Describe(const PastStep& step) const;

  // With those too, as far as the budget goes. Nothing once that is spent.
  std::optional<proto::BlackBox> Dump(const PastStep& step);

 private:
  explicit BlackBox(const ModelSpec& spec);

  const double bytes_a_minute_;
  const size_t max_steps_;
  const std::unique_ptr<proto::BlackBox> constant_part_;
  int64_t changes_at_start_ = 0;

  std::mutex mutex_;
  std::deque<std::string> recent_taps_;  // For each step, a serialized BlackBox with only those.
  double bytes_left_;
  absl::Duration refilled_at_;
};

}  // namespace graphtap
