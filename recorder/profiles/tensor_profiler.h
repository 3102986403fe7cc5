#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "graphtap/base/mutex.h"
#include "graphtap/proto/profile.pb.h"
#include "recorder/live_plan.h"
#include "recorder/profiles/tensor_sample.h"

namespace graphtap {

class Model;

// Sketches the inputs, the outputs and the `profile` taps of one model, a window at a time.
class TensorProfiler {
 public:
  // Any thread may call these three, which are quick. They ignore ports that the model does not
  // profile. `recipe` must last as long as the profiler, and either list may be empty.
  void AddStep(const Model& model, const StepRecipe& recipe, std::span<const Tensor> feeds,
               std::span<const Tensor> fetched) ABSL_LOCKS_EXCLUDED(mutex_);
  void AddPorts(const Model& model, const StepRecipe& recipe, std::span<const Tensor> feeds,
                std::span<const Tensor> fetched) ABSL_LOCKS_EXCLUDED(mutex_);
  // `order` counts the step's taps from 0.
  void AddTap(const Model& model, const TapEvent& tap, int order) ABSL_LOCKS_EXCLUDED(mutex_);

  // Only one thread may call these two. Call Fold() about once a second: the more rarely it is
  // called, the smaller a share of the steps is sampled.
  void Fold(const Model& model) ABSL_LOCKS_EXCLUDED(mutex_);

  // Ends the window. Returns nothing if it had no step.
  std::optional<proto::Profile> TakeWindow(const Model& model) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  using Role = proto::TensorProfile::Role;

  // `mutex_` guards `order` and `sampler`. Only the folding thread uses `sketch`.
  struct Slot {
    std::string node;
    Shape declared;
    int order = 0;
    TensorSampler sampler;
    TensorSketch sketch;
  };
  using Slots = std::map<std::pair<Role, std::string>, Slot>;

  struct Window {
    uint64_t steps = 0;
    absl::Time first = absl::InfiniteFuture();
    absl::Time last;
  };

  void NoteTime(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OfferPorts(const Model& model, const StepRecipe& recipe, std::span<const Tensor> feeds,
                  std::span<const Tensor> fetched) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<Slot*> MakeSlots(const Model& model, const StepRecipe& recipe)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Window FoldSamples(const Model& model, bool ends_window) ABSL_LOCKS_EXCLUDED(mutex_);

  Mutex mutex_;
  Slots slots_ ABSL_GUARDED_BY(mutex_);  // None is ever removed.
  // A recipe's feeds and then its fetches, with null for one that is not profiled.
  absl::flat_hash_map<const StepRecipe*, std::vector<Slot*>> by_recipe_ ABSL_GUARDED_BY(mutex_);
  Window window_ ABSL_GUARDED_BY(mutex_);
  std::minstd_rand random_ ABSL_GUARDED_BY(mutex_);

  // Only the folding thread uses these. The first is in the order of `slots_`.
  std::vector<std::pair<Slots::value_type*, int>> folded_;
  int64_t columns_left_ = 4096;
};

// Returns the line that readers show for a profile.
std::string DescribeProfile(const proto::Profile& profile);

}  // namespace graphtap
