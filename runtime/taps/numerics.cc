#include "runtime/taps/numerics.h"

#include "base/status.h"
#include "runtime/cpu/statistics.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/device/host_call.h"
#include "runtime/device/ops/statistics.h"
#include "runtime/graph/node_types.h"
#include "runtime/taps/numerics_reporter.h"

namespace graphtap {
namespace {

bool TakesObject(const Operation& op, size_t input) {
  return StorageType(op.input_dtypes[input]) == DType::kResource || TakesRef(op, input);
}

class Watched final : public Kernel {
 public:
  Watched(std::unique_ptr<Kernel> kernel, const Judge& judge, const Program* unfused)
      : kernel_(std::move(kernel)), judge_(judge), unfused_(unfused) {}

  absl::Status Compute(KernelContext& context) const override {
    Step& step = context.step();
    if (step.numerics().has_blamed) return kernel_->Compute(context);
    // A clamp can hide an overflow inside a fused op, and a variable is too large to scan each
    // time. The CPU's flags tell of both.
    std::optional<Team::FaultWatch> watch;
    if (unfused_ != nullptr || judge_.updates()) watch.emplace();
    std::vector<Tensor> inputs = gpu::InputsOf(context);
    ASSIGN_OR_RETURN(std::vector<Tensor> made,
                     gpu::CallKernel(*kernel_, context.node(), inputs, step));
    const bool has_faulted = watch && watch->has_seen_fault();
    watch.reset();
    for (int i = 0; i < std::ssize(made); ++i) context.set_output(i, made[i]);
    const auto is_finite = [&](const Tensor& tensor) {
      return tensor.on_device() || IsAllFinite(tensor, step.threads());
    };
    // A NaN or an infinity that is only handed on raises no flag.
    if (judge_.updates())
      made = ValuesToScan(context, has_faulted || !std::ranges::all_of(inputs, is_finite));
    std::erase_if(made, [](const Tensor& made) { return !IsInexact(made.dtype()); });
    if (step.device() != nullptr)
      return Defer(context.node(), std::move(inputs), std::move(made), step);
    if (!has_faulted && std::ranges::all_of(made, is_finite)) return absl::OkStatus();
    if (unfused_ != nullptr) {
      Tensor result;
      RETURN_IF_ERROR(step.Call(*unfused_, inputs, Step::Arguments::kCopy, {&result, 1}));
    }
    return judge_.Rule(inputs, made, step);
  }

 private:
  // Halves are rounded in software, which raises no flag.
  static std::vector<Tensor> ValuesToScan(const KernelContext& context, bool has_faulted) {
    std::vector<Tensor> values;
    for (int i = 0; i < context.input_count(); ++i) {
      if (context.input(i).dtype() != DType::kResource) continue;
      const absl::StatusOr<Variable*> variable = context.input_object<Variable>(i);
      if (!variable.ok()) continue;
      Variable& updated = **variable;
      const MutexLock lock(updated.mutex);
      const Tensor& value = updated.value;
      if (!value.has_value()) {
        values.push_back(updated.device_value);
      } else if (has_faulted || ElementBytes(value.dtype()) == 2) {
        values.push_back(value);
      }
    }
    return values;
  }

  // The tensors are kept until it is known that they are not needed.
  absl::Status Defer(const Node& node, std::vector<Tensor> inputs, std::vector<Tensor> made,
                     Step& step) const {
    std::vector<Tensor> verdicts;
    for (const Tensor& tensor : made) {
      if (!tensor.on_device()) {
        if (!IsAllFinite(tensor, step.threads())) verdicts.push_back(Tensor::Scalar(false));
      } else if (tensor.size() > 0) {
        const Lane::OpScope scope(Lane::Of(step), node, /*aside=*/true);
        ASSIGN_OR_RETURN(verdicts.emplace_back(), gpu::FetchIsAllFinite(tensor, node));
      }
    }
    if (verdicts.empty()) return absl::OkStatus();
    const auto report = [this, &node, &step, verdicts, inputs = std::move(inputs),
                         made = std::move(made)]() mutable {
      const auto holds = [](const Tensor& verdict) { return verdict.values<bool>()[0]; };
      if (step.numerics().has_blamed || std::ranges::all_of(verdicts, holds))
        return absl::OkStatus();
      for (std::vector<Tensor>* const tensors : {&inputs, &made}) {
        for (Tensor& tensor : *tensors) {
          ASSIGN_OR_RETURN(tensor, Lane::Of(step).Download(tensor, &node));
        }
      }
      return judge_.Rule(inputs, made, step);
    };
    return Lane::Of(step).Submit({&node, judge_.fails(), report}, /*may_wait=*/true);
  }

  const std::unique_ptr<Kernel> kernel_;
  const Judge judge_;
  const Program* const unfused_;
};

}  // namespace

std::unique_ptr<Kernel> WatchNumerics(std::unique_ptr<Kernel> kernel, const Body& body,
                                      const Operation& op, const Program* unfused,
                                      NumericsCheck check) {
  if (check == NumericsCheck::kOff || OnlyMoves(op) || !op.callees.empty()) return kernel;
  bool takes_object = false;
  for (size_t i = 0; i < op.inputs.size(); ++i) takes_object |= TakesObject(op, i);
  const bool updates = takes_object && op.op_def->writes_variables;
  const bool computes = !takes_object && std::ranges::any_of(op.outputs, [](OutputType type) {
    return IsInexact(type.dtype) && !type.is_ref;
  });
  if (!computes && !(updates && std::ranges::any_of(op.input_dtypes, IsInexact))) return kernel;
  const Judge judge(body, op, *kernel, updates, check);
  return std::make_unique<Watched>(std::move(kernel), judge, unfused);
}

}  // namespace graphtap
