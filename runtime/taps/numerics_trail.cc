#include "runtime/taps/numerics_trail.h"

namespace graphtap {

const void* IdentityOf(const Tensor& tensor) {
  if (tensor.size() == 0) return nullptr;
  if (tensor.on_device()) return tensor.device_memory();
  return tensor.data();
}

std::shared_ptr<const Finding> NumericsTrail::Keep(Finding finding) {
  finding.order = finding_count_++;
  return std::make_shared<const Finding>(std::move(finding));
}

void NumericsTrail::Add(Mark mark) {
  // This frees the tensors that the step has done with. It runs whenever the marks have doubled in
  // number or in size, so it takes constant time for each on average.
  if (marks_.size() >= sweep_at_ || elements_ > sweep_at_elements_) {
    absl::erase_if(marks_, [](const auto& entry) { return !entry.second.tensor.is_shared(); });
    elements_ = 0;
    for (const auto& [identity, kept] : marks_) elements_ += kept.tensor.size();
    sweep_at_ = 2 * marks_.size();
    sweep_at_elements_ = 2 * elements_;
  }
  elements_ += mark.tensor.size();
  const void* const identity = IdentityOf(mark.tensor);
  marks_.insert({identity, std::move(mark)});
}

const NumericsTrail::Mark* NumericsTrail::Find(const Tensor& tensor) const {
  const auto found = marks_.find(IdentityOf(tensor));
  return found == marks_.end() ? nullptr : &found->second;
}

const NumericsTrail::Mark* NumericsTrail::FindEarliest(std::span<const Tensor> tensors,
                                                       Link loosest) const {
  const Mark* earliest = nullptr;
  for (const Tensor& tensor : tensors) {
    const Mark* const mark = Find(tensor);
    if (mark == nullptr || mark->link < loosest) continue;
    if (earliest == nullptr || mark->finding->order < earliest->finding->order) earliest = mark;
  }
  return earliest;
}

absl::Status NumericsTrail::Report(const Finding& finding, Step& step, bool is_step_failing) {
  has_reported_ = true;
  const bool fails = fails_ && !is_step_failing;
  for (Listener* const listener : step.listeners()) {
    listener->OnNumerics({finding.node, finding.op, finding.text, finding.inputs, fails,
                          finding.text_without_values});
  }
  if (!fails) return absl::OkStatus();
  return step.RunLate(*finding.failing, [&] { return absl::InvalidArgumentError(finding.text); });
}

}  // namespace graphtap
