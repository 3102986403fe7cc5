// Ops on sparse tensors, which are given as indices, values and a dense shape.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/kernels/sparse/index_groups.h"
#include "runtime/kernels/sparse/layouts.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Reads the sparse tensor of inputs 0 to 2.
absl::StatusOr<SparseLayout> InputLayout(const KernelContext& context) {
  return SparseLayout::Read(context.input(0), &context.input(1), context.input(2));
}

bool IsBefore(std::span<const int64_t> a, std::span<const int64_t> b) {
  return std::ranges::lexicographical_compare(a, b);
}

absl::Status SparseToDense(KernelContext& context, bool must_be_ordered) {
  Tensor indices = context.input(0);
  if (indices.rank() < 2) indices = indices.Reshaped({indices.size(), 1});
  const Tensor& values = context.input(2);
  const bool is_shared = values.rank() == 0;
  ASSIGN_OR_RETURN(const SparseLayout layout,
                   SparseLayout::Read(indices, is_shared ? nullptr : &values, context.input(1)));
  RETURN_IF_ERROR(CheckRank(context.input(3), 0, "default_value"));
  RETURN_IF_ERROR(layout.CheckInBounds());
  ASSIGN_OR_RETURN(Tensor dense, Filled(context.input(3), layout.shape));
  for (int64_t i = 0; i < layout.count(); ++i) {
    if (must_be_ordered && i > 0 && !IsBefore(layout[i - 1], layout[i])) {
      return InvalidArgument("indices[", i, "] = ", IndexText(layout[i]), " is ",
                             IsBefore(layout[i], layout[i - 1]) ? "out of order" : "repeated");
    }
    CopyElements(values, is_shared ? 0 : i, dense, Position(layout[i], layout.shape), 1);
  }
  return context.SetOutput(0, std::move(dense));
}

absl::Status SparseReshape(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseLayout layout,
                   SparseLayout::Read(context.input(0), nullptr, context.input(1)));
  ASSIGN_OR_RETURN(const int64_t size, CountElements(layout.shape));
  ASSIGN_OR_RETURN(Shape shape, ReadVector(context.input(2), "new_shape"));
  if (auto* const unknown = std::ranges::find(shape, -1); unknown != shape.end()) {
    *unknown = 1;
    ASSIGN_OR_RETURN(const int64_t known, CountElements(shape));
    if (known == 0) return InvalidArgument("reshape cannot infer a size beside one that is zero");
    *unknown = size / known;
  }
  ASSIGN_OR_RETURN(const int64_t new_size, CountElements(shape));
  if (new_size != size) {
    return InvalidArgument("Input to reshape is a tensor with ", size,
                           " dense values, but the requested shape has ", new_size);
  }
  RETURN_IF_ERROR(layout.CheckInBounds());
  const int64_t rank = std::ssize(shape);
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, {layout.count(), rank}));
  for (int64_t i = 0; i < layout.count(); ++i) {
    int64_t position = Position(layout[i], layout.shape);
    for (int64_t axis = rank; axis-- > 0; position /= shape[axis]) {
      output->mutable_values<int64_t>()[i * rank + axis] = position % shape[axis];
    }
  }
  return SetIndices(context, 1, {rank}, shape);
}

absl::Status SparseReorder(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseLayout layout, InputLayout(context));
  ASSIGN_OR_RETURN(const IndexGroups groups, IndexGroups::Of(layout.indices.tensor()));
  RETURN_IF_ERROR(context.SetOutput(0, Gathered(context.input(0), groups.order())));
  return context.SetOutput(1, Gathered(context.input(1), groups.order()));
}

// Sets every output but the first, and returns the indices for that.
absl::StatusOr<Tensor> FillEmptyRows(KernelContext& context, const SparseLayout& layout) {
  RETURN_IF_ERROR(CheckRank(context.input(3), 0, "default_value"));
  if (layout.shape.empty()) return InvalidArgument("Dense shape cannot be empty.");
  const int64_t rows = layout.shape[0];
  // This first counts the entries of each row, and then says where each row's next entry goes.
  ASSIGN_OR_RETURN(Indices next, Indices::Zeros({rows}));
  for (int64_t i = 0; i < layout.count(); ++i) {
    const int64_t row = layout[i][0];
    if (row < 0 || row >= rows) {
      return InvalidArgument("indices(", i, ", 0) is invalid: ", row, " is not in [0, ", rows, ")");
    }
    ++next.mutable_data()[row];
  }
  const int64_t total = layout.count() + std::ranges::count(next, 0);
  ASSIGN_OR_RETURN(Indices indices, Indices::Zeros({total, layout.rank()}));
  ASSIGN_OR_RETURN(Tensor values, Filled(context.input(3), {total}));
  ASSIGN_OR_RETURN(Tensor* const is_empty, context.AllocateOutput(2, {rows}));
  ASSIGN_OR_RETURN(Tensor* const places, context.AllocateOutput(3, {layout.count()}));
  for (int64_t row = 0, at = 0; row < rows; ++row) {
    is_empty->mutable_values<bool>()[row] = next[row] == 0;
    indices.mutable_data()[at * layout.rank()] = row;
    const int64_t entries = std::max<int64_t>(next[row], 1);
    next.mutable_data()[row] = at;
    at += entries;
  }
  for (int64_t i = 0; i < layout.count(); ++i) {
    const int64_t place = next.mutable_data()[layout[i][0]]++;
    places->mutable_values<int64_t>()[i] = place;
    std::ranges::copy(layout[i], indices.mutable_data() + place * layout.rank());
    CopyElements(context.input(1), i, values, place, 1);
  }
  context.set_output(1, std::move(values));
  return indices.tensor();
}

absl::Status SparseFillEmptyRows(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseLayout layout, InputLayout(context));
  return context.SetOutput(0, FillEmptyRows(context, layout));
}

// The values' rows serve as the indices of a sparse vector.
absl::Status RaggedFillEmptyRows(KernelContext& context) {
  const Tensor& rows = context.input(0);
  RETURN_IF_ERROR(CheckRank(rows, 1, "value_rowids"));
  RETURN_IF_ERROR(CheckRank(context.input(2), 0, "nrows"));
  ASSIGN_OR_RETURN(const SparseLayout layout,
                   SparseLayout::Read(rows.Reshaped({rows.size(), 1}), &context.input(1),
                                      context.input(2).Reshaped({1})));
  ASSIGN_OR_RETURN(const Tensor filled, FillEmptyRows(context, layout));
  return context.SetOutput(0, filled.Reshaped({filled.size()}));
}

// The result has a row for each axis.
absl::Status UnravelIndex(KernelContext& context) {
  ASSIGN_OR_RETURN(const Indices positions, Indices::Read(context.input(0)));
  ASSIGN_OR_RETURN(const Shape shape, ReadVector(context.input(1), "dims"));
  ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
  RETURN_IF_ERROR(positions.CheckAllBelow(size, "indices"));
  ASSIGN_OR_RETURN(Indices indices, Indices::Zeros(Joined({std::ssize(shape)}, positions.shape())));
  for (int64_t i = 0; i < positions.size(); ++i) {
    int64_t position = positions[i];
    for (int64_t axis = std::ssize(shape); axis-- > 0; position /= shape[axis]) {
      indices.mutable_data()[axis * positions.size() + i] = position % shape[axis];
    }
  }
  return SetIndices(context, 0, indices);
}

absl::Status SparseSlice(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseLayout layout, InputLayout(context));
  ASSIGN_OR_RETURN(const Shape start, ReadVector(context.input(3), "start"));
  ASSIGN_OR_RETURN(const Shape size, ReadVector(context.input(4), "size"));
  if (start.size() != layout.shape.size() || size.size() != layout.shape.size()) {
    return InvalidArgument("Expected start and size to be vectors of length ", layout.rank());
  }
  Shape shape = size;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (start[axis] < 0 || size[axis] < 0) return InvalidArgument("start and size must be >= 0");
    shape[axis] = std::clamp<int64_t>(layout.shape[axis] - start[axis], 0, size[axis]);
  }
  const auto is_inside = [&](int64_t entry) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t index = layout[entry][axis];
      if (index < start[axis] || index - start[axis] >= size[axis]) return false;
    }
    return true;
  };
  int64_t count = 0;
  for (int64_t i = 0; i < layout.count(); ++i) count += is_inside(i) ? 1 : 0;
  ASSIGN_OR_RETURN(Tensor* const indices, context.AllocateOutput(0, {count, layout.rank()}));
  ASSIGN_OR_RETURN(Tensor* const values, context.AllocateOutput(1, {count}));
  for (int64_t i = 0, at = 0; i < layout.count(); ++i) {
    if (!is_inside(i)) continue;
    std::ranges::transform(layout[i], start,
                           indices->mutable_values<int64_t>().data() + at * layout.rank(),
                           std::minus<>());
    CopyElements(context.input(1), i, *values, at++, 1);
  }
  return SetIndices(context, 2, {layout.rank()}, shape);
}

// Returns a matrix, or the values of a sparse one, in the form and the dtype that the product
// needs.
absl::StatusOr<Tensor> Operand(Tensor tensor, bool is_adjoint) {
  if (is_adjoint && tensor.rank() == 2) {
    ASSIGN_OR_RETURN(tensor, Transposed(tensor, {1, 0}));
  }
  if (IsOneOf(Types<Half, Bfloat16>(), tensor.dtype())) return CastTo(tensor, DType::kFloat);
  return is_adjoint ? Conjugated(tensor) : tensor;
}

absl::Status SparseTensorDenseMatMul(KernelContext& context, bool adjoint_a, bool adjoint_b) {
  ASSIGN_OR_RETURN(const SparseLayout a, InputLayout(context));
  if (a.rank() != 2) return InvalidArgument("Tensor 'a_shape' must have 2 elements");
  RETURN_IF_ERROR(CheckRank(context.input(3), 2, "b"));
  ASSIGN_OR_RETURN(const Tensor values, Operand(context.input(1), adjoint_a));
  ASSIGN_OR_RETURN(const Tensor b, Operand(context.input(3), adjoint_b));
  const int outer = adjoint_a ? 1 : 0;
  const int inner = 1 - outer;
  if (a.shape[inner] != b.dim(0)) {
    return InvalidArgument("Cannot multiply A and B because inner dimension does not match: ",
                           a.shape[inner], " vs. ", b.dim(0));
  }
  RETURN_IF_ERROR(a.CheckInBounds());
  const int64_t width = b.dim(1);
  ASSIGN_OR_RETURN(Tensor product, Zeros(b.dtype(), {a.shape[outer], width}));
  const bool known =
      Dispatch(Types<float, double, int32_t>() + kComplexTypes, b.dtype(), [&]<typename T>() {
        for (int64_t i = 0; i < a.count(); ++i) {
          const T factor = values.values<T>()[i];
          const T* const from = b.values<T>().data() + a[i][inner] * width;
          T* const to = product.mutable_values<T>().data() + a[i][outer] * width;
          for (int64_t j = 0; j < width; ++j) to[j] = Add()(to[j], Multiply()(factor, from[j]));
        }
      });
  if (!known) return NoKernelFor(b.dtype());
  return context.SetOutput(0, CastTo(product, context.input(3).dtype()));
}

}  // namespace

void RegisterSparseOps(Registry& registry) {
  registry.Add(PureOp("SparseToDense(sparse_indices: Tindices, output_shape: Tindices, "
                      "sparse_values: T, default_value: T) -> (dense: T); validate_indices=true")
                   .NeedsRealInputs(),
               WithAttrs(SparseToDense, "validate_indices"));
  registry.Add(PureOp("SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64) "
                      "-> (output_indices: int64, output_shape: int64)")
                   .NeedsRealInputs(),
               Stateless(SparseReshape));
  registry.Add(PureOp("SparseReorder(input_indices: int64, input_values: T, input_shape: int64) "
                      "-> (output_indices: int64, output_values: T)")
                   .NeedsRealInputs(),
               Stateless(SparseReorder));
  registry.Add(PureOp("SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, "
                      "default_value: T) -> (output_indices: int64, output_values: T, "
                      "empty_row_indicator: bool, reverse_index_map: int64)")
                   .NeedsRealInputs(),
               Stateless(SparseFillEmptyRows));
  registry.Add(PureOp("RaggedFillEmptyRows(value_rowids: int64, values: T, nrows: int64, "
                      "default_value: T) -> (output_value_rowids: int64, output_values: T, "
                      "empty_row_indicator: bool, reverse_index_map: int64)")
                   .NeedsRealInputs(),
               Stateless(RaggedFillEmptyRows));
  registry.Add(PureOp("UnravelIndex(indices: Tidx, dims: Tidx) -> (output: Tidx); Tidx=int32")
                   .NeedsRealInputs(),
               Stateless(UnravelIndex));
  registry.Add(PureOp("SparseSlice(indices: int64, values: T, shape: int64, start: int64, "
                      "size: int64) -> (output_indices: int64, output_values: T, "
                      "output_shape: int64)")
                   .NeedsRealInputs(),
               Stateless(SparseSlice));
  registry.Add(PureOp("SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, "
                      "b: T) -> (product: T); Tindices=int64, adjoint_a=false, adjoint_b=false")
                   .NeedsRealInputs(),
               WithAttrs(SparseTensorDenseMatMul, "adjoint_a", "adjoint_b"));
}

}  // namespace graphtap
