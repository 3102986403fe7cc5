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

class NumericsCheckKernel final : public Kernel {
 public:
  NumericsCheckKernel(std::unique_ptr<Kernel> kernel, const NumericsReporter& reporter,
                      const Program* unfused)
      : kernel_(std::move(kernel)), reporter_(reporter), unfused_(unfused) {}

  absl::Status Compute(KernelContext& context) const override {
    Step& step = context.step();
    if (step.numerics().has_blamed) return kernel_->Compute(context);
    // A clamp can hide an overflow inside a fused op, and a variable is too large to scan each
    // time. The CPU's floating-point flags show both.
    std::optional<ThreadGroup::FloatExceptionWatch> watch;
    if (unfused_ != nullptr || reporter_.updates()) watch.emplace();
    std::vector<Tensor> inputs = gpu::InputsOf(context);
    ASSIGN_OR_RETURN(std::vector<Tensor> made,
                     gpu::CallKernel(*kernel_, context.node(), inputs, step));
    const bool has_raised = watch && watch->has_seen_exception();
    watch.reset();
    for (int i = 0; i < std::ssize(made); ++i) context.set_output(i, made[i]);
    const auto is_finite = [&](const Tensor& tensor) {
      return tensor.on_device() || IsAllFinite(tensor, step.threads());
    };
    // A NaN or an infinity that is only handed on raises no flag.
    if (reporter_.updates())
      made = ValuesToScan(context, has_raised || !std::ranges::all_of(inputs, is_finite));
    std::erase_if(made, [](const Tensor& made) { return !IsInexact(made.dtype()); });
    if (step.device() != nullptr)
      return Defer(context.node(), std::move(inputs), std::move(made), step);
    if (!has_raised && std::ranges::all_of(made, is_finite)) return absl::OkStatus();
    if (unfused_ != nullptr) {
      Tensor result;
      RETURN_IF_ERROR(step.Call(*unfused_, inputs, Step::Arguments::kCopy, {&result, 1}));
    }
    return reporter_.ReportIfAtFault(inputs, made, step);
  }

 private:
  // Halves are rounded in software, which raises no flag.
  static std::vector<Tensor> ValuesToScan(const KernelContext& context, bool has_raised) {
    std::vector<Tensor> values;
    for (int i = 0; i < context.input_count(); ++i) {
      if (context.input(i).dtype() != DType::kResource) continue;
      const absl::StatusOr<Variable*> variable = context.input_object<Variable>(i);
      if (!variable.ok()) continue;
      Variable* const updated = *variable;
      const MutexLock lock(updated->mutex);
      if (!updated->value.has_value()) {
        values.push_back(updated->device_value);
      } else if (has_raised || ElementBytes(updated->value.dtype()) == 2) {
        values.push_back(updated->value);
      }
    }
    return values;
  }

  // Checks the results on the device. The tensors are kept until it is known that no report needs
  // them.
  absl::Status Defer(const Node& node, std::vector<Tensor> inputs, std::vector<Tensor> made,
                     Step& step) const {
    std::vector<Tensor> finite_flags;
    for (const Tensor& tensor : made) {
      if (!tensor.on_device()) {
        if (!IsAllFinite(tensor, step.threads())) finite_flags.push_back(Tensor::Scalar(false));
      } else if (tensor.size() > 0) {
        const gpu::DeviceContext::OpScope scope(gpu::DeviceContext::Of(step), node,
                                                /*on_side_stream=*/true);
        ASSIGN_OR_RETURN(finite_flags.emplace_back(), gpu::FetchIsAllFinite(tensor, node));
      }
    }
    if (finite_flags.empty()) return absl::OkStatus();
    const auto report = [this, &node, &step, finite_flags, inputs = std::move(inputs),
                         made = std::move(made)]() mutable {
      const auto holds = [](const Tensor& flag) { return flag.values<bool>()[0]; };
      if (step.numerics().has_blamed || std::ranges::all_of(finite_flags, holds))
        return absl::OkStatus();
      for (std::vector<Tensor>* const tensors : {&inputs, &made}) {
        for (Tensor& tensor : *tensors) {
          ASSIGN_OR_RETURN(tensor, gpu::DeviceContext::Of(step).Download(tensor, &node));
        }
      }
      return reporter_.ReportIfAtFault(inputs, made, step);
    };
    return gpu::DeviceContext::Of(step).Submit({&node, reporter_.fails(), report},
                                               /*may_wait=*/true);
  }

  const std::unique_ptr<Kernel> kernel_;
  const NumericsReporter reporter_;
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
  const NumericsReporter reporter(body, op, *kernel, updates, check);
  return std::make_unique<NumericsCheckKernel>(std::move(kernel), reporter, unfused);
}

}  // namespace graphtap
