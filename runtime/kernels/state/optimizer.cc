#include "runtime/kernels/state/optimizer.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "graphtap/base/mutex.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/state/row_indices.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

constexpr int kMaxVariables = 4;
using Variables = absl::InlinedVector<Variable*, kMaxVariables>;
using Locks = absl::InlinedVector<std::unique_lock<Mutex>, kMaxVariables>;

// Locks the variables in the order of their addresses, so that two ops cannot deadlock.
Locks LockAll(Variables variables) {
  std::ranges::sort(variables);
  variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
  Locks locks;
  for (Variable* const variable : variables) locks.emplace_back(variable->mutex);
  return locks;
}

class OptimizerKernel final : public Kernel {
 public:
  OptimizerKernel(const Optimizer& optimizer, bool is_sparse, const Node& node)
      : optimizer_(optimizer),
        is_sparse_(is_sparse),
        dtype_(node.Get<DType>("T")),
        option_(!optimizer.option.empty() && node.Get<bool>(std::string(optimizer.option.substr(
                                                 0, optimizer.option.find('='))))) {
    if (dtype_ == DType::kDouble) {
      wide_dtype_ = DType::kDouble;
      loop_ = optimizer.double_loop;
    } else if (IsOneOf(kFloatTypes, dtype_)) {
      wide_dtype_ = DType::kFloat;
      loop_ = optimizer.float_loop;
    } else if (IsOneOf(kComplexTypes, dtype_)) {
      wide_dtype_ = DType::kComplex128;
      loop_ = optimizer.complex_loop;
    }
  }

  bool takes_dtype() const { return loop_ != nullptr; }

  absl::Status Compute(KernelContext& context) const override {
    Variables variables(optimizer_.variable_count);
    for (int i = 0; i < optimizer_.variable_count; ++i) {
      ASSIGN_OR_RETURN(variables[i], context.input_object<Variable>(i));
    }
    [[maybe_unused]] const Locks locks = LockAll(variables);
    // Each variable gets an unshared value first, since the operands below share those values.
    absl::InlinedVector<Tensor*, kMaxVariables> values;
    for (Variable* const variable : variables) {
      variable->mutex.AssumeHeld();  // Clang cannot follow a set of locks that varies.
      ASSIGN_OR_RETURN(values.emplace_back(), variable->ValueForUpdate(dtype_));
    }
    absl::InlinedVector<Tensor, 12> operands;
    for (int i = 0; i < context.input_count(); ++i) {
      if (is_sparse_ && i == optimizer_.gradient + 1) continue;
      const Tensor& operand = i < std::ssize(values) ? *values[i] : context.input(i);
      RETURN_IF_ERROR(CheckShape(context, i, operand, values[0]->shape()));
      ASSIGN_OR_RETURN(operands.emplace_back(), CastTo(operand, wide_dtype_));
    }
    if (optimizer_.check != nullptr)
      RETURN_IF_ERROR(optimizer_.check(operands, option_, is_sparse_));
    if (is_sparse_) {
      RETURN_IF_ERROR(UpdateRows(operands, context.input(optimizer_.gradient + 1)));
    } else {
      loop_(operands, {.size = operands[0].size()}, option_);
    }
    for (size_t i = 0; i < variables.size(); ++i) {
      ASSIGN_OR_RETURN(*values[i], CastTo(operands[i], dtype_));
    }
    if (!context.node().outputs.empty()) context.Forward(0, 0);
    return absl::OkStatus();
  }

 private:
  absl::Status CheckShape(const KernelContext& context, int input, const Tensor& operand,
                          const Shape& shape) const {
    const std::string& name = context.node().op_def->inputs[input].name;
    if (input >= optimizer_.variable_count && input != optimizer_.gradient) {
      if (operand.rank() == 0) return absl::OkStatus();
      return InvalidArgument(name, " is not a scalar: ", ShapeText(operand.shape()));
    }
    if (operand.shape() == shape || (is_sparse_ && input == optimizer_.gradient)) {
      return absl::OkStatus();
    }
    return InvalidArgument("var and ", name, " do not have the same shape", ShapeText(shape), " ",
                           ShapeText(operand.shape()));
  }

  absl::Status UpdateRows(std::span<Tensor> operands, const Tensor& indices) const {
    const Shape& shape = operands[0].shape();
    RETURN_IF_ERROR(CheckRank(indices, 1, "indices"));
    ASSIGN_OR_RETURN(const Indices rows, ReadRowIndices(indices, shape));
    RETURN_IF_ERROR(CheckIsOneRowEach(operands[optimizer_.gradient], rows, shape, "grad"));
    UpdateRange range{.size = Product(shape, 1)};
    for (const int64_t row : rows) {
      range.variable_offset = row * range.size;
      loop_(operands, range, option_);
      range.gradient_offset += range.size;
    }
    return absl::OkStatus();
  }

  const Optimizer optimizer_;
  const bool is_sparse_;
  const DType dtype_;
  const bool option_;
  DType wide_dtype_ = DType::kInvalid;
  UpdateLoop loop_ = nullptr;
};

void AddForm(Registry& registry, absl::string_view name, const Optimizer& optimizer,
             bool is_reference, bool is_sparse) {
  std::vector<std::string> inputs;
  for (absl::string_view input : absl::StrSplit(optimizer.inputs, ' ')) {
    if (absl::ConsumePrefix(&input, "&")) {
      inputs.push_back(absl::StrCat(input, is_reference ? ": &T" : ": resource"));
    } else {
      const bool has_indices = absl::ConsumePrefix(&input, "*") && is_sparse;
      inputs.push_back(absl::StrCat(input, has_indices ? ": T, indices: Tindices" : ": T"));
    }
  }
  const std::string signature =
      absl::StrCat(is_reference ? "" : "Resource", is_sparse ? "Sparse" : "", "Apply", name, "(",
                   absl::StrJoin(inputs, ", "), is_reference ? ") -> (out: &T)" : ")",
                   "; use_locking=false, ", optimizer.option);
  OpDef op = StatefulOp(signature).WritesVariables();
  if (is_sparse) op.NeedsRealInputs();
  registry.Add(op, [=](const KernelSetup& setup) -> KernelOr {
    auto kernel = std::make_unique<OptimizerKernel>(optimizer, is_sparse, setup.node);
    if (!kernel->takes_dtype()) return NoKernelFor(setup.node.Get<DType>("T"));
    return kernel;
  });
}

}  // namespace

void AddOptimizer(Registry& registry, absl::string_view name, const Optimizer& optimizer,
                  OptimizerForms forms) {
  for (const bool is_reference : {false, true}) {
    for (const bool is_sparse : {false, true}) {
      if ((forms.has_reference_forms || !is_reference) && (forms.has_sparse_forms || !is_sparse)) {
        AddForm(registry, name, optimizer, is_reference, is_sparse);
      }
    }
  }
}

}  // namespace graphtap
