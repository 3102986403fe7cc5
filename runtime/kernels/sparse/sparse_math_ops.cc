// Arithmetic and reductions on sparse tensors.

#include <array>
#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/sparse/index_groups.h"
#include "runtime/kernels/sparse/layouts.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Reads the sparse tensor of three inputs from `first` on, whose indices must lie in its shape.
absl::StatusOr<SparseLayout> BoundedLayout(const KernelContext& context, int first = 0) {
  ASSIGN_OR_RETURN(SparseLayout layout,
                   SparseLayout::Read(context.input(first), &context.input(first + 1),
                                      context.input(first + 2)));
  RETURN_IF_ERROR(layout.CheckInBounds());
  return layout;
}

// Combines two sparse tensors, either of which is zero where only the other has an entry. With a
// seventh input, entries that both have are dropped if the result's magnitude is below that.
absl::Status CombineSparse(KernelContext& context, Combine how) {
  ASSIGN_OR_RETURN(const SparseLayout a, BoundedLayout(context));
  ASSIGN_OR_RETURN(const SparseLayout b, BoundedLayout(context, 3));
  if (a.shape != b.shape) return IncompatibleShapes(a.shape, b.shape);
  ASSIGN_OR_RETURN(const Tensor indices,
                   JoinedRows(std::array{context.input(0), context.input(3)}));
  ASSIGN_OR_RETURN(const Tensor values, JoinedRows(std::array{context.input(1), context.input(4)}));
  ASSIGN_OR_RETURN(const IndexGroups groups, IndexGroups::Of(indices));
  ASSIGN_OR_RETURN(Tensor places, groups.FirstRows(indices));
  ASSIGN_OR_RETURN(Tensor results, groups.Reduced(values, how));
  if (context.input_count() == 6) {
    ASSIGN_OR_RETURN(const Combiner combine, Combiner::Create(how, values.dtype()));
    ASSIGN_OR_RETURN(const Tensor zero, Zeros(values.dtype(), {}));
    for (int64_t i = 0; i < groups.size(); ++i) {
      if (groups[i].size() == 1) combine(zero, 0, results, i, 1);
    }
  } else {
    RETURN_IF_ERROR(CheckRank(context.input(6), 0, "thresh"));
    ASSIGN_OR_RETURN(const Tensor threshold, CastTo(context.input(6), DType::kDouble));
    ASSIGN_OR_RETURN(const Tensor wide, CastTo(results, DType::kComplex128));
    ASSIGN_OR_RETURN(Indices kept, Indices::Zeros({groups.size()}));
    int64_t count = 0;
    for (int64_t i = 0; i < groups.size(); ++i) {
      const bool is_small =
          std::abs(wide.values<std::complex<double>>()[i]) < threshold.values<double>()[0];
      if (groups[i].size() == 1 || !is_small) kept.mutable_data()[count++] = i;
    }
    ASSIGN_OR_RETURN(kept, FirstIndices(kept, count));
    ASSIGN_OR_RETURN(places, Gathered(places, kept));
    ASSIGN_OR_RETURN(results, Gathered(results, kept));
    context.Forward(2, 2);
  }
  context.set_output(0, std::move(places));
  return context.SetOutput(1, std::move(results));
}

absl::Status SparseTensorDenseAdd(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseLayout a, BoundedLayout(context));
  const Tensor& dense = context.input(3);
  if (a.shape != dense.shape()) return IncompatibleShapes(a.shape, dense.shape());
  ASSIGN_OR_RETURN(const Combiner add, Combiner::Create(Combine::kAdd, dense.dtype()));
  ASSIGN_OR_RETURN(Tensor sum, Cloned(dense));
  for (int64_t i = 0; i < a.count(); ++i) add(context.input(1), i, sum, Position(a[i], a.shape), 1);
  return context.SetOutput(0, std::move(sum));
}

// Combines each value with the element at its index in a dense tensor, which may be broadcast.
absl::Status CombineWithDense(KernelContext& context, Combine how) {
  ASSIGN_OR_RETURN(const SparseLayout a, BoundedLayout(context));
  const Tensor& dense = context.input(3);
  if (BroadcastShape(dense.shape(), a.shape) != a.shape) {
    return IncompatibleShapes(a.shape, dense.shape());
  }
  ASSIGN_OR_RETURN(const Combiner combine, Combiner::Create(how, dense.dtype()));
  const bool needs_nonzero = how == Combine::kDivide && IsOneOf(kIntegerTypes, dense.dtype());
  ASSIGN_OR_RETURN(const Tensor nonzero, needs_nonzero ? CastTo(dense, DType::kBool) : Tensor());
  ASSIGN_OR_RETURN(Tensor values, Cloned(context.input(1)));
  for (int64_t i = 0; i < a.count(); ++i) {
    int64_t at = 0;
    for (int axis = 0; axis < dense.rank(); ++axis) {
      at = at * dense.dim(axis) + a[i].last(dense.rank())[axis] % dense.dim(axis);
    }
    if (needs_nonzero && !nonzero.values<bool>()[at]) {
      return InvalidArgument("Integer division by zero at ", IndexText(a[i]));
    }
    combine(dense, at, values, i, 1);
  }
  return context.SetOutput(0, std::move(values));
}

// The result is dense unless the op has three outputs. Where nothing is reduced, it is zero.
absl::Status ReduceSparse(KernelContext& context, Combine how) {
  ASSIGN_OR_RETURN(const SparseLayout a, BoundedLayout(context));
  ASSIGN_OR_RETURN(const Indices axes, Indices::Read(context.input(3)));
  std::vector<bool> is_reduced(a.rank());
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, static_cast<int>(a.rank())));
    is_reduced[axis] = true;
  }
  const bool keeps_axes = context.node().Get<bool>("keep_dims");
  Shape kept;
  Shape shape;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    if (is_reduced[axis] && !keeps_axes) continue;
    kept.push_back(axis);
    shape.push_back(is_reduced[axis] ? 1 : a.shape[axis]);
  }
  ASSIGN_OR_RETURN(Indices keys, Indices::Zeros({a.count(), std::ssize(kept)}));
  int64_t* next = keys.mutable_data();
  for (int64_t i = 0; i < a.count(); ++i) {
    for (const int64_t axis : kept) *next++ = is_reduced[axis] ? 0 : a[i][axis];
  }
  ASSIGN_OR_RETURN(const IndexGroups groups, IndexGroups::Of(keys.tensor()));
  ASSIGN_OR_RETURN(const Tensor places, groups.FirstRows(keys.tensor()));
  ASSIGN_OR_RETURN(const Tensor results, groups.Reduced(context.input(1), how));
  if (context.node().outputs.size() == 3) {
    context.set_output(0, places);
    context.set_output(1, results);
    return SetIndices(context, 2, {std::ssize(shape)}, shape);
  }
  ASSIGN_OR_RETURN(Tensor dense, Zeros(results.dtype(), shape));
  for (int64_t i = 0; i < groups.size(); ++i) {
    const auto index = places.values<int64_t>().subspan(i * shape.size(), shape.size());
    CopyElements(results, i, dense, Position(index, shape), 1);
  }
  return context.SetOutput(0, std::move(dense));
}

absl::Status SparseSoftmax(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseLayout a, BoundedLayout(context));
  const DType dtype = context.input(1).dtype();
  if (!IsOneOf(kFloatTypes, dtype)) return NoKernelFor(dtype);
  if (a.rank() < 2) return InvalidArgument("the rank must be at least 2, not ", a.rank());
  ASSIGN_OR_RETURN(const Tensor rows, SlicedAlong(context.input(0), 1, 0, a.rank() - 1));
  ASSIGN_OR_RETURN(const IndexGroups groups, IndexGroups::Of(rows));
  ASSIGN_OR_RETURN(const Tensor logits, CastTo(context.input(1), DType::kDouble));
  ASSIGN_OR_RETURN(const Tensor peaks, groups.Reduced(logits, Combine::kMax));
  ASSIGN_OR_RETURN(Tensor output, Tensor::Allocate(DType::kDouble, logits.shape()));
  const std::span<double> shares = output.mutable_values<double>();
  for (int64_t group = 0; group < groups.size(); ++group) {
    double sum = 0;
    for (const int64_t i : groups[group]) {
      shares[i] = std::exp(logits.values<double>()[i] - peaks.values<double>()[group]);
      sum += shares[i];
    }
    for (const int64_t i : groups[group]) shares[i] /= sum;
  }
  return context.SetOutput(0, CastTo(output, dtype));
}

}  // namespace

void RegisterSparseMathOps(Registry& registry) {
  const auto add = [&](const std::string& signature,
                       absl::Status (*compute)(KernelContext&, Combine), Combine how) {
    registry.Add(PureOp(signature).NeedsRealInputs(), [=](const KernelSetup&) {
      return MakeKernel([=](KernelContext& context) { return compute(context, how); });
    });
  };
  const std::string two =
      "(a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, "
      "b_shape: int64";
  add("SparseAdd" + two +
          ", thresh: Treal) -> (sum_indices: int64, sum_values: T, sum_shape: int64)",
      CombineSparse, Combine::kAdd);
  const std::string extreme = two + ") -> (output_indices: int64, output_values: T)";
  add("SparseSparseMaximum" + extreme, CombineSparse, Combine::kMax);
  add("SparseSparseMinimum" + extreme, CombineSparse, Combine::kMin);
  const std::string with_dense =
      "(sp_indices: int64, sp_values: T, sp_shape: int64, dense: T) -> (output: T)";
  add("SparseDenseCwiseAdd" + with_dense, CombineWithDense, Combine::kAdd);
  add("SparseDenseCwiseMul" + with_dense, CombineWithDense, Combine::kMultiply);
  add("SparseDenseCwiseDiv" + with_dense, CombineWithDense, Combine::kDivide);
  const std::string reduced =
      "(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32) -> ";
  for (const auto& [name, how] : {std::pair("Sum", Combine::kAdd), {"Max", Combine::kMax}}) {
    add(absl::StrCat("SparseReduce", name, reduced, "(output: T); keep_dims=false"), ReduceSparse,
        how);
    add(absl::StrCat("SparseReduce", name, "Sparse", reduced,
                     "(output_indices: int64, output_values: T, output_shape: int64); "
                     "keep_dims=false"),
        ReduceSparse, how);
  }
  registry.Add(PureOp("SparseTensorDenseAdd(a_indices: Tindices, a_values: T, a_shape: Tindices, "
                      "b: T) -> (output: T)")
                   .NeedsRealInputs(),
               Stateless(SparseTensorDenseAdd));
  registry.Add(
      PureOp("SparseSoftmax(sp_indices: int64, sp_values: T, sp_shape: int64) -> (output: T)")
          .NeedsRealInputs(),
      Stateless(SparseSoftmax));
}

}  // namespace graphtap
