#include "reader/runs/damage_tracker.h"

namespace graphtap {

void DamageTracker::StartWaiting(uint64_t end, absl::Duration now) {
  if (!wait_) wait_ = Wait{now, end};
}

void DamageTracker::Expire(absl::Duration now, absl::Duration patience) {
  if (wait_ && now - wait_->since >= patience) expired_until_ = wait_->end;
}

void DamageTracker::MarkReported(uint64_t offset) {
  expired_until_ = offset;
  reported_until_ = offset;
}

void DamageTracker::DropReported(std::optional<Damage>& damage) const {
  if (!damage || damage->offset >= reported_until_) return;
  const uint64_t end = damage->offset + damage->length;
  if (end <= reported_until_) {
    damage.reset();
  } else {
    damage = Damage{reported_until_, end - reported_until_};
  }
}

}  // namespace graphtap
