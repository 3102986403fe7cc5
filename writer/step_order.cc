#include "writer/step_order.h"

#include <absl/strings/str_cat.h>

namespace graphtap {

int64_t StepOrder::Begin() {
  const MutexLock lock(mutex_);
  return next_step_++;
}

absl::Status StepOrder::Finish(EventStamp stamp, absl::string_view mirror,
                               absl::string_view summary) {
  const MutexLock lock(mutex_);
  const bool is_due = stamp.step == due_step_;
  absl::Status status;
  if (!summary.empty()) {
    if (is_due) {
      EncodeSummary(stamp, summary, scratch_);
    } else {
      // The values of a step that is out of order go where TensorBoard does not look.
      EncodeValues(stamp, summary, scratch_);
    }
    status = queue_.Push(scratch_, CountValues(summary));
  }
  if (is_due) {
    WriteMirror(stamp, mirror);
  } else if (stamp.step > due_step_) {
    waiting_[stamp.step] = {stamp, absl::StrCat(summary, mirror)};
    waiting_bytes_ += summary.size() + mirror.size();
  }
  while (!waiting_.empty() &&
         (waiting_.begin()->first == due_step_ || waiting_.size() > kMaxWaitingSteps ||
          waiting_bytes_ > kMaxWaitingBytes)) {
    const Waiting next = std::move(waiting_.extract(waiting_.begin()).mapped());
    waiting_bytes_ -= next.mirror.size();
    WriteMirror(next.stamp, next.mirror);
  }
  return status;
}

void StepOrder::WriteMirror(EventStamp stamp, absl::string_view mirror) {
  due_step_ = stamp.step + 1;
  if (mirror.empty()) return;
  EncodeMirror(stamp, mirror, scratch_);
  queue_.Push(scratch_, /*values=*/0).IgnoreError();
}

int64_t StepOrder::next_step() const {
  const MutexLock lock(mutex_);
  return next_step_;
}

std::optional<int64_t> StepOrder::last_begun() const {
  const int64_t next = next_step();
  return next > first_step_ ? std::optional(next - 1) : std::nullopt;
}

}  // namespace graphtap
