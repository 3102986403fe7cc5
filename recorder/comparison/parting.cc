#include "recorder/comparison/parting.h"

#include <re2/re2.h>

#include "base/shortage.h"
#include "base/status.h"
#include "proto/tap_text.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

absl::StatusOr<std::unique_ptr<Plan>> PrepareWithEveryTap(const Model& model, StepSpec step) {
  step.check_numerics = NumericsCheck::kOff;
  const Tap tap = PartingListener::EveryComputedTensor();
  ASSIGN_OR_RETURN(step, AddTaps(model.shared_graph(), std::move(step), {&tap, 1}));
  return model.session().Prepare(step);
}

}  // namespace

std::string WithoutCalls(absl::string_view name) {
  static const LazyRE2 kCall = {R"((Stateful)?PartitionedCall(_\d+)?/)"};
  std::string plain(name);
  RE2::GlobalReplace(&plain, *kCall, "");
  return plain;
}

Tap PartingListener::EveryComputedTensor() {
  return {
      .tensor = "*", .as = Tap::As::kTensor, .max_bytes = kMaxTapBytes, .skips_constants = true};
}

void PartingListener::OnTap(const TapEvent& tap) {
  if (!tap.value.has_value() || !parting.tensor().empty()) return;
  std::deque<Tensor>& values = kept_[WithoutCalls(tap.tag)];
  if (!is_second_) {
    kept_bytes_ += sizeof(Tensor) + SizeInBytes(tap.value);
    if (is_whole()) values.push_back(tap.value);
    return;
  }
  if (values.empty()) return;
  parting.set_compared_tensors(parting.compared_tensors() + 1);
  const TensorDifference found = TensorDifference::Of(values.front(), tap.value, tolerance_);
  if (found.differs()) {
    parting.set_tensor(std::string(tap.tag));
    parting.set_relative_error(found.relative_error);
    node = std::string(tap.node);
    description = DescribeDifference(values.front(), tap.value, tolerance_);
  }
  values.pop_front();
}

void PartingListener::OnPrint(const PrintEvent& print) {
  if (print.prints_left != nullptr) ++*print.prints_left;
}

absl::StatusOr<PartingFinder> PartingFinder::Prepare(const Model& first, const StepSpec& first_step,
                                                     const Model& second,
                                                     const StepSpec& second_step) {
  return CatchShortage([&]() -> absl::StatusOr<PartingFinder> {
    PartingFinder finder;
    ASSIGN_OR_RETURN(finder.first_, PrepareWithEveryTap(first, first_step));
    ASSIGN_OR_RETURN(finder.second_, PrepareWithEveryTap(second, second_step));
    finder.sources_ = &second.sources();
    return finder;
  });
}

proto::Comparison::Parting PartingFinder::Find(std::span<const Tensor> first_feeds,
                                               std::span<const Tensor> second_feeds,
                                               PartingListener listener, RunOptions options) const {
  Listener* const only_listener = &listener;
  options.listeners = {&only_listener, 1};
  // A step that fails has still made the tensors that led to the failure.
  const auto run = [&](const Plan& plan, std::span<const Tensor> feeds) {
    const absl::Status status =
        CatchShortage([&] { return plan.RunWith(feeds, options); }).status();
    if (absl::IsDeadlineExceeded(status) || absl::IsResourceExhausted(status) ||
        !listener.is_whole()) {
      listener.parting.set_is_partial(true);
    }
  };
  run(*first_, first_feeds);
  listener.StartSecond();
  run(*second_, second_feeds);
  if (!listener.node.empty())
    listener.parting.set_source(sources_->Explain(listener.node, "").source);
  return std::move(listener.parting);
}

}  // namespace graphtap
