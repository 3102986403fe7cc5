#include "recorder/live_plan.h"

#include "base/shortage.h"

namespace graphtap {

Tap LivePlan::Translate(Tap tap) const {
  const auto translate = [&](const std::vector<std::string>& keys,
                             const std::vector<std::string>& tensors) {
    const auto key = std::ranges::find(keys, tap.tensor);
    if (key == keys.end()) return false;
    tap.tag = *key;
    tap.tensor = tensors[key - keys.begin()];
    return true;
  };
  if (!translate(recipe_.fetch_keys, recipe_.spec.fetches))
    translate(recipe_.feed_keys, recipe_.spec.feeds);
  return tap;
}

void LivePlan::SetTapped(std::shared_ptr<const Plan> tapped) {
  const MutexLock lock(mutex_);
  tapped_.swap(tapped);  // The old plan is then freed without the mutex held.
  is_tapped_ = tapped_ != nullptr;
}

absl::StatusOr<std::vector<Tensor>> LivePlan::RunWith(std::span<const Tensor> feeds,
                                                      const RunOptions& options) const {
  std::shared_ptr<const Plan> tapped;
  if (is_tapped_) {
    const MutexLock lock(mutex_);
    tapped = tapped_;
  }
  const Plan& plan = tapped != nullptr ? *tapped : *plain_;
  return CatchShortage([&] { return plan.RunWith(feeds, options); });
}

}  // namespace graphtap
