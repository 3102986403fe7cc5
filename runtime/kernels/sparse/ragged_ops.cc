// Ops on ragged tensors, which are given as row splits, outermost first, and then values.

#include <numeric>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/range.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/kernels/sparse/layouts.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// Returns the smallest dense shape that holds every value.
Shape BoundingShape(const NestedSplits& nested, const Tensor& values) {
  Shape shape = {nested[0].size() - 1};
  for (const Indices& splits : nested) {
    int64_t& widest = shape.emplace_back();
    for (int64_t i = 1; i < splits.size(); ++i)
      widest = std::max(widest, splits[i] - splits[i - 1]);
  }
  return Joined(std::move(shape), Dims(values.shape(), 1));
}

// Sets `index` to that of a row of the values, along the outer axes.
void Locate(const NestedSplits& nested, int64_t value, Shape& index) {
  for (size_t level = nested.size(); level-- > 0;) {
    const int64_t row = RowOf(nested[level], value);
    index[level + 1] = value - nested[level][row];
    value = row;
  }
  index[0] = value;
}

template <typename T>
absl::Status RaggedRangeOf(KernelContext& context, int64_t rows) {
  const auto argument = [&](int input, int64_t row) {
    return context.input(input).values<T>()[context.input(input).rank() == 0 ? 0 : row];
  };
  ASSIGN_OR_RETURN(Indices splits, Indices::Zeros({rows + 1}));
  for (int64_t row = 0; row < rows; ++row) {
    ASSIGN_OR_RETURN(const int64_t count,
                     CountSteps<T>(argument(0, row), argument(1, row), argument(2, row)));
    ASSIGN_OR_RETURN(splits.mutable_data()[row + 1], AddSizes(splits[row], count));
  }
  RETURN_IF_ERROR(SetIndices(context, 0, splits));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(1, {splits[rows]}));
  for (int64_t row = 0; row < rows; ++row) {
    T value = argument(0, row);
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      output->mutable_values<T>()[i] = value;
      value = Add()(value, argument(2, row));
    }
  }
  return absl::OkStatus();
}

absl::Status RaggedRange(KernelContext& context) {
  Shape rows;
  for (int i = 0; i < 3; ++i) {
    const Shape& shape = context.input(i).shape();
    if (rows.empty()) rows = shape;
    if (shape.size() > 1 || (!shape.empty() && shape != rows)) {
      return InvalidArgument("starts, limits and deltas must be scalars, or vectors of one size");
    }
  }
  absl::Status status;
  const DType dtype = context.input(0).dtype();
  const bool known = Dispatch(Types<float, double, int32_t, int64_t>(), dtype, [&]<typename T>() {
    status = RaggedRangeOf<T>(context, Product(rows));
  });
  return known ? status : NoKernelFor(dtype);
}

// Replaces `rows` with the values that they hold, and returns how those are split.
absl::StatusOr<Indices> Descend(const Indices& splits, Indices& rows) {
  ASSIGN_OR_RETURN(Indices picked, Indices::Zeros({rows.size() + 1}));
  for (int64_t i = 0; i < rows.size(); ++i) {
    ASSIGN_OR_RETURN(picked.mutable_data()[i + 1],
                     AddSizes(picked[i], splits[rows[i] + 1] - splits[rows[i]]));
  }
  ASSIGN_OR_RETURN(Indices values, Indices::Zeros({picked[rows.size()]}));
  for (int64_t i = 0; i < rows.size(); ++i) {
    std::iota(values.mutable_data() + picked[i], values.mutable_data() + picked[i + 1],
              splits[rows[i]]);
  }
  rows = std::move(values);
  return picked;
}

absl::Status RaggedGather(KernelContext& context) {
  const int levels = context.input_count() - 2;
  ASSIGN_OR_RETURN(const NestedSplits nested, ReadNested(context, levels));
  ASSIGN_OR_RETURN(Indices rows, Indices::Read(context.input(levels + 1)));
  RETURN_IF_ERROR(rows.CheckAllBelow(nested[0].size() - 1, "indices"));
  const Shape shape = rows.shape();
  if (context.node().outputs.size() != shape.size() + levels) {
    return InvalidArgument("OUTPUT_RAGGED_RANK must be ", std::ssize(shape) + levels - 1);
  }
  int output = 0;
  // The inner axes of the indices become rows of equal length.
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    ASSIGN_OR_RETURN(const Indices splits, EvenSplits(Product(shape, 0, axis), shape[axis]));
    RETURN_IF_ERROR(SetIndices(context, output++, splits));
  }
  for (int level = 0; level < levels; ++level) {
    ASSIGN_OR_RETURN(const Indices splits, Descend(nested[level], rows));
    if (level > 0 || !shape.empty()) RETURN_IF_ERROR(SetIndices(context, output++, splits));
  }
  return context.SetOutput(output, Gathered(context.input(levels), rows));
}

absl::Status RaggedTensorToSparse(KernelContext& context) {
  const int levels = context.input_count() - 1;
  ASSIGN_OR_RETURN(const NestedSplits nested, ReadNested(context, levels));
  const Tensor& values = context.input(levels);
  const Shape shape = BoundingShape(nested, values);
  const int64_t rank = std::ssize(shape);
  ASSIGN_OR_RETURN(Tensor* const indices, context.AllocateOutput(0, {values.size(), rank}));
  const int64_t width = Product(values.shape(), 1);
  Shape index(rank);
  for (int64_t i = 0; i < values.size(); ++i) {
    if (i % width == 0) Locate(nested, i / width, index);
    std::ranges::copy(index, indices->mutable_values<int64_t>().data() + i * rank);
    Advance(index, shape);
  }
  context.set_output(1, values.Reshaped({values.size()}));
  return SetIndices(context, 2, {rank}, shape);
}

absl::StatusOr<Indices> SplitsFromRowIds(const Indices& ids, int64_t rows) {
  if (!std::ranges::is_sorted(ids)) return InvalidArgument("value_rowids must be sorted");
  RETURN_IF_ERROR(ids.CheckAllBelow(rows, "value_rowids"));
  ASSIGN_OR_RETURN(const int64_t count, AddSizes(rows, 1));
  ASSIGN_OR_RETURN(Indices splits, Indices::Zeros({count}));
  for (int64_t row = 0; row < count; ++row) {
    splits.mutable_data()[row] = std::ranges::lower_bound(ids, row) - ids.begin();
  }
  return splits;
}

// Reads the row splits from the inputs after the third, whose kinds `types` names.
absl::StatusOr<NestedSplits> ReadPartitions(const KernelContext& context,
                                            const std::vector<std::string>& types) {
  constexpr int kFirst = 3;
  if (std::ssize(types) != context.input_count() - kFirst) {
    return InvalidArgument("there must be one of row_partition_types for each partition tensor");
  }
  NestedSplits nested;
  int64_t rows = -1;
  for (int i = 0; i < std::ssize(types); ++i) {
    const Tensor& tensor = context.input(kFirst + i);
    if (i == 0 && types[i] == "FIRST_DIM_SIZE") {
      ASSIGN_OR_RETURN(rows, ReadCount(tensor, "the first dimension's size"));
      continue;
    }
    ASSIGN_OR_RETURN(Indices splits, Indices::Read(tensor, 1, "a row partition"));
    if (types[i] == "VALUE_ROWIDS" && rows >= 0) {
      ASSIGN_OR_RETURN(splits, SplitsFromRowIds(splits, rows));
    } else if (types[i] != "ROW_SPLITS") {
      return InvalidArgument("Cannot handle ", types[i], " as row partition ", i);
    }
    rows = splits.Max();
    nested.push_back(std::move(splits));
  }
  RETURN_IF_ERROR(CheckNested(nested, context.input(1)));
  return nested;
}

absl::Status RaggedTensorToTensor(KernelContext& context, const std::vector<std::string>& types) {
  const Tensor& values = context.input(1);
  const Tensor& padding = context.input(2);
  ASSIGN_OR_RETURN(const NestedSplits nested, ReadPartitions(context, types));
  Shape shape = BoundingShape(nested, values);
  const size_t outer_rank = nested.size() + 1;
  const Shape row = Dims(values.shape(), 1);
  if (context.input(0).rank() > 0) {  // A scalar says nothing about the shape.
    ASSIGN_OR_RETURN(const Shape wanted, ReadVector(context.input(0), "shape"));
    if (wanted.size() != shape.size() || !PartialShape{Dims(wanted, outer_rank)}.Admits(row)) {
      return InvalidArgument("rt_input.shape and shape=", ShapeText(wanted), " are incompatible");
    }
    for (size_t axis = 0; axis < outer_rank; ++axis) {
      if (wanted[axis] != -1) shape[axis] = wanted[axis];
    }
  }
  if (BroadcastShape(padding.shape(), row) != row) {
    return InvalidArgument("default_value.shape=", ShapeText(padding.shape()),
                           " and rt_input.flat_values.shape=", ShapeText(values.shape()),
                           " are incompatible");
  }
  RETURN_IF_ERROR(CountElements(shape).status());
  ASSIGN_OR_RETURN(Tensor dense, Broadcasted(padding, shape));
  const int64_t width = Product(row);
  Shape index(outer_rank);
  for (int64_t i = 0; i * width < values.size(); ++i) {
    Locate(nested, i, index);
    if (!std::equal(index.begin(), index.end(), shape.begin(), std::less<>())) continue;
    CopyElements(values, i * width, dense, Position(index, shape) * width, width);
  }
  return context.SetOutput(0, std::move(dense));
}

}  // namespace

void RegisterRaggedOps(Registry& registry) {
  registry.Add(PureOp("RaggedRange(starts: T, limits: T, deltas: T) -> "
                      "(rt_nested_splits: Tsplits, rt_dense_values: T); T=int32, Tsplits=int64")
                   .NeedsRealInputs(),
               Stateless(RaggedRange));
  registry.Add(PureOp("RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, "
                      "params_dense_values: Tvalues, indices: Tindices) -> "
                      "(output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, "
                      "output_dense_values: Tvalues); Tsplits=int64")
                   .NeedsRealInputs(),
               Stateless(RaggedGather));
  registry.Add(PureOp("RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK*Tsplits, "
                      "rt_dense_values: T) -> (sparse_indices: int64, sparse_values: T, "
                      "sparse_dense_shape: int64); Tsplits=int64")
                   .NeedsRealInputs(),
               Stateless(RaggedTensorToSparse));
  registry.Add(PureOp("RaggedTensorToTensor(shape: Tshape, values: T, default_value: T, "
                      "row_partition_tensors: num_row_partition_tensors*Tindex) -> (result: T); "
                      "row_partition_types: strings")
                   .NeedsRealInputs(),
               WithAttrs(RaggedTensorToTensor, "row_partition_types"));
}

}  // namespace graphtap
