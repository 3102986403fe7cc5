// Updates to some rows or slices of a variable. Every index is checked before anything changes.

#include "base/status.h"
#include "runtime/kernels/array/slices.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/state/row_indices.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// `scatter(indices, updates, value)` changes the value of the variable.
KernelOr MakeScatterKernel(auto scatter) {
  return MakeKernel([scatter](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
    const Tensor& updates = context.input(2);
    const MutexLock lock(variable->mutex);
    ASSIGN_OR_RETURN(Tensor* const value, variable->ValueForUpdate(updates.dtype()));
    if (!context.node().outputs.empty()) context.Forward(0, 0);
    return scatter(context.input(1), updates, *value);
  });
}

// A scalar update goes to every element of the rows.
absl::Status ScatterRows(const Combiner& combine, const Tensor& indices, Tensor updates,
                         Tensor& value) {
  ASSIGN_OR_RETURN(const Indices rows, ReadRowIndices(indices, value.shape()));
  const bool is_scalar = updates.rank() == 0;
  if (is_scalar) {
    ASSIGN_OR_RETURN(updates, Broadcasted(updates, Dims(value.shape(), 1)));
  } else {
    RETURN_IF_ERROR(CheckIsOneRowEach(updates, rows, value.shape(), "updates"));
  }
  const int64_t width = Product(value.shape(), 1);
  for (int64_t i = 0; i < rows.size(); ++i) {
    combine(updates, is_scalar ? 0 : i, value, rows[i], width);
  }
  return absl::OkStatus();
}

absl::Status CheckDivisors(const Tensor& divisors) {
  bool has_zero = false;
  Dispatch(kIntegerTypes, divisors.dtype(),
           [&]<typename T>() { has_zero = std::ranges::count(divisors.values<T>(), 0) > 0; });
  return has_zero ? InvalidArgument("updates must not contain 0") : absl::OkStatus();
}

void AddRowForms(Registry& registry, absl::string_view name, Combine how) {
  const auto create = [how](const KernelSetup& setup) -> KernelOr {
    ASSIGN_OR_RETURN(const Combiner combine, Combiner::Create(how, setup.node.input_dtypes[2]));
    return MakeScatterKernel([=](const Tensor& indices, const Tensor& updates, Tensor& value) {
      if (how == Combine::kDivide) RETURN_IF_ERROR(CheckDivisors(updates));
      return ScatterRows(combine, indices, updates, value);
    });
  };
  registry.Add(
      StatefulOp(absl::StrCat("Scatter", name,
                              "(ref: &T, indices: Tindices, updates: T) -> (output_ref: &T)"))
          .Attr("use_locking", how == Combine::kAssign)
          .WritesVariables(),
      create);
  registry.Add(StatefulOp(absl::StrCat("ResourceScatter", name,
                                       "(resource: resource, indices: Tindices, updates: dtype)"))
                   .WritesVariables(),
               create);
}

void AddSliceForms(Registry& registry, absl::string_view name, Combine how) {
  const auto create = [how](const KernelSetup& setup) -> KernelOr {
    ASSIGN_OR_RETURN(const Scatter scatter, Scatter::Create(setup.node, how));
    return MakeScatterKernel(std::bind_front(&Scatter::Apply, scatter));
  };
  registry.Add(StatefulOp(absl::StrCat("ScatterNd", name,
                                       "(ref: &T, indices: Tindices, updates: T) -> "
                                       "(output_ref: &T); bad_indices_policy=''"))
                   .Attr("use_locking", how == Combine::kAssign)
                   .WritesVariables(),
               create);
  registry.Add(StatefulOp(absl::StrCat("ResourceScatterNd", name,
                                       "(ref: resource, indices: Tindices, updates: T); "
                                       "use_locking=true, bad_indices_policy=''"))
                   .WritesVariables(),
               create);
}

}  // namespace

void RegisterScatterOps(Registry& registry) {
  for (const auto& [name, how] : {std::pair("Update", Combine::kAssign),
                                  {"Add", Combine::kAdd},
                                  {"Sub", Combine::kSubtract},
                                  {"Min", Combine::kMin},
                                  {"Max", Combine::kMax}}) {
    AddRowForms(registry, name, how);
    AddSliceForms(registry, name, how);
  }
  AddRowForms(registry, "Mul", Combine::kMultiply);
  AddRowForms(registry, "Div", Combine::kDivide);
}

}  // namespace graphtap
