#include "runtime/device/trial.h"

#include <random>

#include <absl/strings/match.h>

#include "base/status.h"
#include "graphtap/runtime/taps.h"
#include "runtime/device/device_context.h"
#include "runtime/device/host_call.h"
#include "runtime/device/mismatch.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/state/queue.h"
#include "runtime/plan/body.h"
#include "runtime/tensor/types.h"

namespace graphtap::gpu {
namespace {

constexpr int kComparisonsOfAnOp = 2;  // An op in a loop is compared only this often.

// A loop that waits for a variable to change would never end, as nothing changes in a trial.
constexpr int kMaxSkipsOfAnOp = 1000;

struct Precision {
  double tolerance;    // This is a share of a number's size.
  float perturbation;  // This is several times what rounding does to one number.
};
constexpr Precision kFloats = {1e-3, 1e-5F};
constexpr Precision kElevenBits = {2e-2, 4e-3F};  // Halves, and TF32.

using Tensors = std::vector<Tensor>;

absl::StatusOr<Tensors> ToHost(Tensors tensors, const Node& node, DeviceContext& device_context) {
  for (Tensor& tensor : tensors) {
    ASSIGN_OR_RETURN(tensor, device_context.Fetch(tensor, &node));
  }
  RETURN_IF_ERROR(device_context.Synchronize());
  return tensors;
}

absl::StatusOr<Tensor> Perturbed(const Tensor& tensor, float perturbation, std::mt19937& random) {
  if (!IsReal(tensor.dtype())) return tensor;
  ASSIGN_OR_RETURN(const Tensor floats, CastTo(tensor, DType::kFloat));
  ASSIGN_OR_RETURN(Tensor perturbed, Cloned(floats));
  std::uniform_real_distribution factor(1 - perturbation, 1 + perturbation);
  for (float& x : perturbed.mutable_values<float>()) x *= factor(random);
  return CastTo(perturbed, tensor.dtype());
}

absl::StatusOr<double> LargestChange(const Tensor& before, const Tensor& after) {
  ASSIGN_OR_RETURN(const Tensor x, CastTo(before, DType::kFloat));
  ASSIGN_OR_RETURN(const Tensor y, CastTo(after, DType::kFloat));
  double largest = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    const double change = std::abs(x.values<float>()[i] - y.values<float>()[i]);
    if (std::isfinite(change)) largest = std::max(largest, change);
  }
  return largest;
}

// One op's inputs on the host, and what the CPU makes of them.
struct Reference {
  // A sum whose terms nearly cancel has errors far above its own size. How far shows in how much
  // the result moves when each input is changed a little.
  absl::StatusOr<double> MeasureSensitivity(size_t output) const {
    constexpr int kTries = 4;
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    double largest = 0;
    for (int i = 0; i < kTries; ++i) {
      Tensors perturbed;
      for (const Tensor& input : inputs) {
        ASSIGN_OR_RETURN(perturbed.emplace_back(),
                         Perturbed(input, precision.perturbation, random));
      }
      ASSIGN_OR_RETURN(const Tensors moved, CallKernel(kernel, node, std::move(perturbed), step));
      ASSIGN_OR_RETURN(const double change, LargestChange(outputs[output], moved[output]));
      largest = std::max(largest, change);
    }
    return largest;
  }

  absl::StatusOr<std::string> Compare(size_t output, const Tensor& on_gpu) const {
    const Tensor& on_cpu = outputs[output];
    if (!IsReal(on_cpu.dtype())) return DescribeMismatch(on_cpu, on_gpu, {});
    // Whether a sum overflows on its way can depend on the order of its terms.
    const bool ignores_overflow = std::ranges::all_of(
        inputs, [](const Tensor& input) { return Statistics::Of(input).nonfinite() == 0; });
    const double tiny = on_cpu.dtype() == DType::kHalf ? 1e-4 : 1e-30;
    const Statistics sizes = Statistics::Of(on_cpu);
    const double largest = sizes.finite > 0 ? std::max(-sizes.min, sizes.max) : 0;
    Tolerance tolerance{precision.tolerance, precision.tolerance * largest / 10 + tiny,
                        ignores_overflow};
    ASSIGN_OR_RETURN(std::string mismatch, DescribeMismatch(on_cpu, on_gpu, tolerance));
    if (mismatch.empty()) return mismatch;
    ASSIGN_OR_RETURN(const double sensitivity, MeasureSensitivity(output));
    tolerance.absolute += 4 * sensitivity;
    return DescribeMismatch(on_cpu, on_gpu, tolerance);
  }

  const Kernel& kernel;
  const Node& node;
  Step& step;
  Precision precision;
  Tensors inputs;
  Tensors outputs;
};

absl::Status MakeUpElements(KernelContext& context) {
  ASSIGN_OR_RETURN(const Queue* const queue, context.input_object<Queue>(0));
  Shape batch;
  if (context.input_count() > 1) {
    ASSIGN_OR_RETURN(batch.emplace_back(), ReadIndex(context.input(1), "n"));
  }
  const auto& outputs = context.node().outputs;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (i >= std::ssize(queue->spec().shapes) || !queue->spec().shapes[i])
      return absl::FailedPreconditionError("the queue does not declare its shapes");
    Shape shape = batch;
    for (const int64_t size : *queue->spec().shapes[i]) shape.push_back(size < 0 ? 1 : size);
    RETURN_IF_ERROR(context.SetOutput(i, MakeUpTensor(outputs[i].dtype, shape)));
  }
  return absl::OkStatus();
}

// A random op finds out for itself that it is in a trial, and then leaves its stream alone.
bool HasNoLastingEffect(const Operation& op) {
  if (op.role == Role::kReport) return false;
  return op.op_def->is_pure || op.op_def->changes_nothing || op.op_def->attrs.contains("seed2") ||
         absl::EndsWith(op.op, "FIFOQueueV2") || op.op == "QueueSizeV2" ||
         op.op == "QueueIsClosedV2";
}

bool IsComparable(const Operation& op) {
  // As in TensorFlow, the CPU rounds this op's sum and count to halves, where a GPU does not.
  const bool is_mean_of_halves = op.op == "Mean" && op.outputs[0].dtype == DType::kHalf;
  return op.op_def->is_pure && !is_mean_of_halves;
}

// Sets the outputs of an op that must not run.
absl::Status Skip(const Operation& op, KernelContext& context) {
  if (absl::StartsWith(op.op, "QueueDequeue")) return MakeUpElements(context);
  if (op.op == "StringFormat") return context.SetOutput(0, MakeUpTensor(DType::kString, {}));
  if (op.op == "RngReadAndSkip") return context.SetOutput(0, MakeUpTensor(DType::kInt64, {3}));
  const bool is_guard = !op.callees.empty();  // Nothing reads what that gives.
  if (op.outputs.empty() || is_guard) return absl::OkStatus();
  if (op.role != Role::kReport && !op.outputs[0].is_ref)
    return absl::FailedPreconditionError("the op cannot run without an effect");
  context.Forward(0, 0);
  return absl::OkStatus();
}

}  // namespace

class Trial::Wrapper final : public Kernel {
 public:
  Wrapper(const Operation& op, bool allow_tf32, std::unique_ptr<Kernel> kernel,
          std::shared_ptr<const Kernel> on_cpu)
      : op_(op), allow_tf32_(allow_tf32), kernel_(std::move(kernel)), on_cpu_(std::move(on_cpu)) {}

  absl::Status Compute(KernelContext& context) const override {
    Trial* const trial = context.step().trial();
    if (trial == nullptr) return kernel_->Compute(context);
    const int visits = ++trial->visits_[&op_];
    if (!HasNoLastingEffect(op_)) {
      return visits > kMaxSkipsOfAnOp ? absl::AbortedError("a loop does not end")
                                      : Skip(op_, context);
    }
    const bool compares = on_cpu_ != nullptr && IsComparable(op_) && visits <= kComparisonsOfAnOp;
    return compares ? RunAndCompare(context, *trial) : kernel_->Compute(context);
  }

 private:
  absl::Status RunAndCompare(KernelContext& context, Trial& trial) const {
    Step& step = context.step();
    ASSIGN_OR_RETURN(const Tensors outputs, CallKernel(*kernel_, op_, InputsOf(context), step));
    ASSIGN_OR_RETURN(const Tensors on_gpu, ToHost(outputs, op_, DeviceContext::Of(step)));
    const bool is_coarse = allow_tf32_ || std::ranges::count(op_.input_dtypes, DType::kHalf) > 0;
    Reference reference{*on_cpu_, op_, step, is_coarse ? kElevenBits : kFloats};
    ASSIGN_OR_RETURN(reference.inputs, ToHost(InputsOf(context), op_, DeviceContext::Of(step)));
    ASSIGN_OR_RETURN(reference.outputs, CallKernel(*on_cpu_, op_, reference.inputs, step));
    for (int i = 0; i < std::ssize(outputs); ++i) {
      ASSIGN_OR_RETURN(const std::string mismatch, reference.Compare(i, on_gpu[i]));
      if (!mismatch.empty()) {
        trial.difference_ = absl::StrCat("the tensor '", op_.output_name(), ":", i, "', from ",
                                         op_.op, ", is not what the CPU gives: ", mismatch);
        return absl::FailedPreconditionError(trial.difference_);
      }
      context.set_output(i, outputs[i]);
    }
    ++trial.compared_;
    return absl::OkStatus();
  }

  const Operation& op_;
  const bool allow_tf32_;
  const std::unique_ptr<Kernel> kernel_;
  const std::shared_ptr<const Kernel> on_cpu_;
};

KernelOr Trial::Wrap(const Operation& op, const SessionOptions& options,
                     std::unique_ptr<Kernel> kernel, std::shared_ptr<const Kernel> on_cpu) {
  return std::make_unique<Wrapper>(op, options.allow_tf32, std::move(kernel), std::move(on_cpu));
}

absl::StatusOr<Tensor> MakeUpTensor(DType dtype, const Shape& shape) {
  if (dtype == DType::kString) return Zeros(dtype, shape);
  ASSIGN_OR_RETURN(Tensor floats, Tensor::Allocate(DType::kFloat, shape));
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const bool has_fractions = IsOneOf(kFloatTypes, dtype);
  for (float& x : floats.mutable_values<float>())
    x = has_fractions ? std::uniform_real_distribution<float>()(random) : 1;
  return CastTo(floats, dtype);
}

}  // namespace graphtap::gpu
