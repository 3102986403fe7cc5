#include "runtime/device/roles.h"

#include "runtime/device/host_call.h"
#include "runtime/device/ops/table.h"
#include "runtime/device/placement.h"
#include "runtime/device/reports.h"
#include "runtime/device/trial.h"

namespace graphtap::gpu {
namespace {

absl::Status AcquireVariables(Step& step) {
  return DeviceContext::Of(step).variables().Acquire([&] { return step.CheckNotStopped(); });
}

// An effect must not happen if an assert before it has failed, nor overtake a print. Nobody can
// tell when a variable is read, or whether it is written before a print or after.
absl::Status MakeEarlierReports(const Node& node, DeviceContext& device_context) {
  if (node.op == "ReadVariableOp" || node.op == "ResourceGather") return absl::OkStatus();
  return node.op_def->writes_variables ? device_context.MakeReportsThatCanFail()
                                       : device_context.MakeReports();
}

// Makes the variables among a CPU kernel's inputs current on the host.
absl::Status SyncVariablesToHost(const KernelContext& context) {
  VariableLease& variables = DeviceContext::Of(context.step()).variables();
  bool has_variables = false;
  bool has_other_objects = false;
  for (int i = 0; i < context.input_count(); ++i) {
    const Tensor& input = context.input(i);
    if (input.dtype() != DType::kResource || input.size() != 1) continue;
    auto* const variable = dynamic_cast<Variable*>(input.values<Handle>()[0].get());
    has_other_objects |= variable == nullptr;
    if (variable == nullptr || !IsReal(variable->dtype)) continue;
    has_variables = true;
    RETURN_IF_ERROR(AcquireVariables(context.step()));
    RETURN_IF_ERROR(
        variables.SyncToHost(*variable, context.node().op_def->writes_variables, &context.node()));
  }
  // The kernel may be about to wait for a queue, which only a step that needs the variables can
  // fill.
  return has_other_objects && !has_variables ? variables.Release() : absl::OkStatus();
}

KernelOr MakeHostEffect(std::shared_ptr<const Kernel> kernel) {
  return MakeKernel([kernel = std::move(kernel)](KernelContext& context) {
    RETURN_IF_ERROR(MakeEarlierReports(context.node(), DeviceContext::Of(context.step())));
    RETURN_IF_ERROR(SyncVariablesToHost(context));
    return kernel->Compute(context);
  });
}

KernelOr MakeCopy(absl::string_view how) {
  auto copy = &DeviceContext::Fetch;
  if (how == kCopyToDevice) copy = &DeviceContext::Upload;
  if (how == kCopyToHost) copy = &DeviceContext::Download;
  return MakeKernel([copy](KernelContext& context) {
    return context.SetOutput(
        0, (DeviceContext::Of(context.step()).*copy)(context.input(0), &context.node()));
  });
}

class DeviceKernel final : public Kernel {
 public:
  DeviceKernel(gpu::Compute compute, std::shared_ptr<const Kernel> on_cpu, bool on_side_stream)
      : compute_(std::move(compute)), on_cpu_(std::move(on_cpu)), on_side_stream_(on_side_stream) {}

  absl::Status Compute(KernelContext& context) const override {
    if (!context.node().op_def->is_pure) {
      RETURN_IF_ERROR(MakeEarlierReports(context.node(), DeviceContext::Of(context.step())));
      RETURN_IF_ERROR(AcquireVariables(context.step()));
    }
    const absl::Status status = RunOnDevice(context);
    return IsDeclined(status) ? FallBack(context) : status;
  }

 private:
  absl::Status RunOnDevice(KernelContext& context) const {
    DeviceContext& device_context = DeviceContext::Of(context.step());
    const DeviceContext::OpScope scope(device_context, context.node(), on_side_stream_);
    for (int i = 0; i < context.input_count(); ++i) {
      const Tensor& input = context.input(i);
      if (compute_ != nullptr && input.on_device() && input.size() == 0) return Decline();
      device_context.KeepAlive(input);
    }
    return compute_ != nullptr ? compute_(context) : on_cpu_->Compute(context);
  }

  absl::Status FallBack(KernelContext& context) const {
    const Node& node = context.node();
    DeviceContext& device_context = DeviceContext::Of(context.step());
    RETURN_IF_ERROR(SyncVariablesToHost(context));
    ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                     CallOnHost(*on_cpu_, node, InputsOf(context), context.step()));
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const bool moves = FitsDevice(outputs[i].dtype());
      RETURN_IF_ERROR(
          context.SetOutput(i, moves ? device_context.Upload(outputs[i], &node) : outputs[i]));
    }
    return absl::OkStatus();
  }

  const gpu::Compute compute_;
  const std::shared_ptr<const Kernel> on_cpu_;
  const bool on_side_stream_;
};

KernelOr MakeCpuKernel(KernelSetup setup, const Registry& registry) {
  std::vector<Tensor> constants(setup.constants.begin(), setup.constants.end());
  std::ranges::replace_if(constants, &Tensor::on_device, Tensor());
  setup.constants = constants;
  const absl::string_view op =
      registry.FindOp(setup.node.op) != nullptr ? setup.node.op : "PartitionedCall";
  const KernelFactory* factory = registry.FindKernel(op, Device::kGpu);
  if (factory == nullptr) factory = registry.FindKernel(op, Device::kCpu);
  return (*factory)(setup);
}

KernelOr MakeDeviceKernel(const Operation& op, const KernelSetup& setup,
                          std::shared_ptr<const Kernel> on_cpu, DeviceSession& device) {
  Compute compute;
  if (const auto& create = AllDeviceOps().find(op.op)->second.create; create != nullptr) {
    RETURN_IF_ERROR(device.Run([&](DeviceContext& device_context) {
      const DeviceContext::OpScope scope(device_context, op);
      ASSIGN_OR_RETURN(compute, create(setup));
      return absl::OkStatus();
    }));
  }
  return std::make_unique<DeviceKernel>(std::move(compute), std::move(on_cpu), op.on_side_stream);
}

}  // namespace

KernelOr MakePlacedKernel(const Operation& op, const KernelSetup& setup, const Registry& registry,
                          DeviceSession& device) {
  if (op.role == Role::kCopy) return MakeCopy(op.op);
  ASSIGN_OR_RETURN(std::unique_ptr<Kernel> plain, MakeCpuKernel(setup, registry));
  if (op.role == Role::kAnywhere || (op.role == Role::kHost && op.op_def->is_pure)) return plain;
  const std::shared_ptr<const Kernel> on_cpu = std::move(plain);
  if (op.role == Role::kDevice) {
    ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, MakeDeviceKernel(op, setup, on_cpu, device));
    return Trial::Wrap(op, setup.options, std::move(kernel), on_cpu);
  }
  const bool may_wait =
      op.role == Role::kReport && !setup.options.disabled_passes.contains(Pass::kGuard);
  ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, op.role == Role::kHost
                                                       ? MakeHostEffect(on_cpu)
                                                       : MakeReportKernel(op, on_cpu, may_wait));
  return Trial::Wrap(op, setup.options, std::move(kernel), nullptr);
}

}  // namespace graphtap::gpu
