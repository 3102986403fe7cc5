#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

#include "graphtap/base/mutex.h"
#include "graphtap/runtime/taps.h"

namespace graphtap {

// What a step feeds and fetches, with the names ("keys") that users know those tensors by.
struct StepRecipe {
  StepSpec spec;
  std::string signature;  // Empty unless the keys come from a signature.
  std::vector<std::string> feed_keys;
  std::vector<std::string> fetch_keys;
};

// A plan whose taps can change while it is in use. A step that has begun keeps its old taps.
class LivePlan final : public Plan {
 public:
  LivePlan(StepRecipe recipe, std::unique_ptr<Plan> plain)
      : recipe_(std::move(recipe)), plain_(std::move(plain)) {}

  const StepRecipe& recipe() const { return recipe_; }

  // `key` must be one of the recipe's feed keys.
  const std::string& TensorOfFeed(const std::string& key) const {
    return recipe_.spec
        .feeds[std::ranges::find(recipe_.feed_keys, key) - recipe_.feed_keys.begin()];
  }

  // If the tap names its tensor by a key, returns it with the tensor's own name instead.
  Tap Translate(Tap tap) const;

  // Sends new steps to `tapped`, which is this plan with taps added. Null takes the taps off.
  void SetTapped(std::shared_ptr<const Plan> tapped);

  absl::Status CheckFeeds(std::span<const Tensor> feeds) const override {
    return plain_->CheckFeeds(feeds);
  }
  absl::StatusOr<std::vector<Tensor>> RunWith(std::span<const Tensor> feeds,
                                              const RunOptions& options) const override;
  bool changes_state() const override { return plain_->changes_state(); }

 private:
  const StepRecipe recipe_;
  const std::unique_ptr<Plan> plain_;
  std::atomic<bool> is_tapped_ = false;  // This lets a step with no taps skip the mutex.
  mutable Mutex mutex_;
  std::shared_ptr<const Plan> tapped_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
