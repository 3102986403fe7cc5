// Counts of each row's values as a sparse tensor, which Keras's encoders give, and histograms.

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/sparse/index_groups.h"
#include "runtime/kernels/sparse/layouts.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// `rows` is unset if the values are one vector. The weights are the last input.
absl::Status CountSparsely(KernelContext& context, const Tensor& given, std::optional<int64_t> rows,
                           absl::FunctionRef<int64_t(int64_t)> row_of) {
  const Node& node = context.node();
  const bool is_binary = node.Get<bool>("binary_output");
  const auto limit = node.Get<int64_t>("maxlength");
  Tensor weights = context.input(context.input_count() - 1);
  if (weights.size() == 0 || is_binary) {
    ASSIGN_OR_RETURN(weights, Ones(weights.dtype(), given.shape()));
  }
  if (weights.shape() != given.shape()) return IncompatibleShapes(given.shape(), weights.shape());
  ASSIGN_OR_RETURN(const Indices values, Indices::Read(given));
  ASSIGN_OR_RETURN(Indices kept, Indices::Zeros({values.size()}));
  int64_t count = 0;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0)
      return InvalidArgument("values must not be negative, but one is ", values[i]);
    if (limit < 0 || values[i] < limit) kept.mutable_data()[count++] = i;
  }
  ASSIGN_OR_RETURN(kept, FirstIndices(kept, count));
  ASSIGN_OR_RETURN(Indices keys, Indices::Zeros({count, rows ? 2 : 1}));
  int64_t* next = keys.mutable_data();
  for (const int64_t i : kept) {
    if (rows) *next++ = row_of(i);
    *next++ = values[i];
  }
  ASSIGN_OR_RETURN(weights, Gathered(weights.Reshaped({weights.size()}), kept));
  ASSIGN_OR_RETURN(const IndexGroups groups, IndexGroups::Of(keys.tensor()));
  RETURN_IF_ERROR(context.SetOutput(0, groups.FirstRows(keys.tensor())));
  RETURN_IF_ERROR(
      context.SetOutput(1, groups.Reduced(weights, is_binary ? Combine::kAssign : Combine::kAdd)));
  Shape shape = {limit};
  if (limit < 0) {
    ASSIGN_OR_RETURN(shape[0], AddSizes(std::max<int64_t>(values.Max(), 0), 1));
    shape[0] = std::max(shape[0], node.Get<int64_t>("minlength"));
  }
  if (rows) shape.insert(shape.begin(), *rows);
  return SetIndices(context, 2, {std::ssize(shape)}, shape);
}

absl::Status CountOfDense(KernelContext& context) {
  const Tensor& values = context.input(0);
  if (values.rank() != 1 && values.rank() != 2) {
    return InvalidArgument("values must be a vector or a matrix, not ", ShapeText(values.shape()));
  }
  return CountSparsely(context, values,
                       values.rank() == 2 ? std::optional(values.dim(0)) : std::nullopt,
                       [&](int64_t i) { return i / values.dim(1); });
}

absl::Status CountOfSparse(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseLayout layout,
                   SparseLayout::Read(context.input(0), &context.input(1), context.input(2)));
  RETURN_IF_ERROR(layout.CheckInBounds());
  return CountSparsely(context, context.input(1),
                       layout.rank() > 1 ? std::optional(layout.shape[0]) : std::nullopt,
                       [&](int64_t i) { return layout[i][0]; });
}

absl::Status CountOfRagged(KernelContext& context) {
  ASSIGN_OR_RETURN(const Indices splits, Indices::Read(context.input(0), 1, "splits"));
  RETURN_IF_ERROR(CheckRowSplits(splits, context.input(1).size()));
  return CountSparsely(context, context.input(1), splits.size() - 1,
                       [&](int64_t i) { return RowOf(splits, i); });
}

// Values outside the range count in the first or the last bin.
absl::Status HistogramFixedWidth(KernelContext& context) {
  const DType dtype = context.input(0).dtype();
  if (!IsOneOf(kRealTypes, dtype)) return NoKernelFor(dtype);
  ASSIGN_OR_RETURN(const Tensor values, CastTo(context.input(0), DType::kDouble));
  ASSIGN_OR_RETURN(const Tensor limits, CastTo(context.input(1), DType::kDouble));
  ASSIGN_OR_RETURN(const int64_t bins, ReadIndex(context.input(2), "nbins"));
  if (limits.shape() != Shape{2}) {
    return InvalidArgument("value_range must have shape [2], not ", ShapeText(limits.shape()));
  }
  const double low = limits.values<double>()[0];
  const double high = limits.values<double>()[1];
  if (!(low < high) || bins < 1) {
    return InvalidArgument("value_range must rise and nbins be positive, not ", low, " to ", high,
                           " and ", bins);
  }
  const auto above_low = [&](double value) {
    return dtype == DType::kFloat ? static_cast<float>(value) - static_cast<float>(low)
                                  : value - low;
  };
  const double width = above_low(high) / static_cast<double>(bins);
  ASSIGN_OR_RETURN(Indices counts, Indices::Zeros({bins}));
  for (const double value : values.values<double>()) {
    if (std::isnan(value)) return InvalidArgument("Histogram values must not contain NaN");
    const double bin = std::fmax(above_low(value) / width, 0);
    ++counts.mutable_data()[static_cast<int64_t>(std::fmin(bin, static_cast<double>(bins - 1)))];
  }
  return SetIndices(context, 0, counts);
}

}  // namespace

void RegisterCountOps(Registry& registry) {
  const auto add = [&](const char* kind, const char* inputs,
                       absl::Status (*count)(KernelContext&)) {
    registry.Add(PureOp(absl::StrCat(kind, "CountSparseOutput(", inputs,
                                     ", weights: output_type) -> (output_indices: int64, "
                                     "output_values: output_type, output_dense_shape: int64); "
                                     "minlength=-1, maxlength=-1, binary_output: bool"))
                     .NeedsRealInputs(),
                 Stateless(count));
  };
  add("Dense", "values: T", CountOfDense);
  add("Sparse", "indices: int64, values: T, dense_shape: int64", CountOfSparse);
  add("Ragged", "splits: int64, values: T", CountOfRagged);
  registry.Add(PureOp("HistogramFixedWidth(values: T, value_range: T, nbins: int32) -> "
                      "(out: dtype); dtype=int32")
                   .NeedsRealInputs(),
               Stateless(HistogramFixedWidth));
}

}  // namespace graphtap
