#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>

#include "graphtap/runtime/taps.h"

namespace graphtap {

// One way to step a model, with the names that users know its tensors by.
struct StepRecipe {
  StepSpec spec;
  std::string signature;  // Empty unless the keys are one's.
  std::vector<std::string> feed_keys;
  std::vector<std::string> fetch_keys;
};

// A plan whose taps can change while it is in use. A step that has begun keeps those that it had.
class LivePlan final : public Plan {
 public:
  LivePlan(StepRecipe recipe, std::unique_ptr<Plan> plain)
      : recipe_(std::move(recipe)), plain_(std::move(plain)) {}

  const StepRecipe& recipe() const { return recipe_; }

  // `key` must be one of the recipe's.
  const std::string& TensorOfFeed(const std::string& key) const {
    return recipe_.spec
        .feeds[std::ranges::find(recipe_.feed_keys, key) - recipe_.feed_keys.begin()];
  }

  // The same tap, with its tensor's own name if it was given a key.
  Tap Translate(Tap tap) const;

  // Null takes the taps off.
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
  std::atomic<bool> is_tapped_ = false;  // So that a step with no taps takes no lock.
  mutable std::mutex mutex_;
  std::shared_ptr<const Plan> tapped_;
};

}  // namespace graphtap
