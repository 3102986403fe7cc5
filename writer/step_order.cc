#include "writer/step_order.h"

namespace graphtap {

int64_t StepOrder::Begin() {
  const std::lock_guard lock(mutex_);
  return next_step_++;
}

absl::Status StepOrder::Finish(Stamp stamp, absl::string_view mirror, absl::string_view summary) {
  const std::lock_guard lock(mutex_);
  // A step that was overtaken keeps its data. The mirror only repeats what is in the file.
  if (stamp.step < due_step_) return Write(stamp, "", summary);

  absl::Status status;
  if (stamp.step == due_step_) {
    status = Write(stamp, mirror, summary);
    ++due_step_;
  } else {
    waiting_[stamp.step] = {stamp, std::string(mirror), std::string(summary)};
    waiting_bytes_ += mirror.size() + summary.size();
  }
  while (!waiting_.empty() &&
         (waiting_.begin()->first == due_step_ || waiting_.size() > kMaxWaitingSteps ||
          waiting_bytes_ > kMaxWaitingBytes)) {
    const Waiting next = std::move(waiting_.extract(waiting_.begin()).mapped());
    waiting_bytes_ -= next.mirror.size() + next.summary.size();
    due_step_ = next.stamp.step + 1;
    status.Update(Write(next.stamp, next.mirror, next.summary));
  }
  return status;
}

absl::Status StepOrder::Write(Stamp stamp, absl::string_view mirror, absl::string_view summary) {
  absl::Status status;
  if (!summary.empty()) {
    EncodeSummary(stamp, summary, scratch_);
    status = queue_.Push(scratch_);
  }
  if (!mirror.empty()) {
    EncodeMirror(stamp, mirror, scratch_);
    queue_.Push(scratch_, WriteQueue::Rank::kRepeatable).IgnoreError();
  }
  return status;
}

int64_t StepOrder::next_step() const {
  const std::lock_guard lock(mutex_);
  return next_step_;
}

std::optional<int64_t> StepOrder::last_begun() const {
  const int64_t next = next_step();
  return next > first_step_ ? std::optional(next - 1) : std::nullopt;
}

}  // namespace graphtap
