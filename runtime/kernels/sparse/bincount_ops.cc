// Ops that count how often each integer occurs, in a whole tensor or in each of its rows.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/combiner.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/sparse/layouts.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// The last two inputs are the number of bins and the weights. `batch` is the shape of the output
// without its bins, and `row_of` gives each value's place in that.
absl::Status Count(KernelContext& context, const Tensor& given, bool is_binary, Shape batch,
                   absl::FunctionRef<int64_t(int64_t)> row_of) {
  ASSIGN_OR_RETURN(const Indices values, Indices::Read(given));
  ASSIGN_OR_RETURN(const int64_t bins, ReadCount(context.input(context.input_count() - 2), "size"));
  const Tensor& weights = context.input(context.input_count() - 1);
  if (weights.size() > 0 && weights.shape() != given.shape()) {
    return InvalidArgument("`weights` must be empty or have shape ", ShapeText(given.shape()),
                           ", not ", ShapeText(weights.shape()));
  }
  const bool is_weighted = weights.size() > 0 && !is_binary;
  ASSIGN_OR_RETURN(const Tensor one, Ones(weights.dtype(), {}));
  ASSIGN_OR_RETURN(const Combiner combine,
                   Combiner::Create(is_binary ? Combine::kAssign : Combine::kAdd, one.dtype()));
  ASSIGN_OR_RETURN(Tensor counts, Zeros(one.dtype(), Joined(std::move(batch), {bins})));
  for (int64_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0) return InvalidArgument("Input must be non-negative, but holds ", values[i]);
    if (values[i] >= bins) continue;
    combine(is_weighted ? weights : one, is_weighted ? i : 0, counts, row_of(i) * bins + values[i],
            1);
  }
  return context.SetOutput(0, std::move(counts));
}

absl::Status CountAll(KernelContext& context, const Tensor& values, bool is_binary) {
  return Count(context, values, is_binary, {}, [](int64_t /*value*/) { return 0; });
}

absl::Status Bincount(KernelContext& context) { return CountAll(context, context.input(0), false); }

absl::Status DenseBincount(KernelContext& context, bool is_binary) {
  const Tensor& input = context.input(0);
  if (input.rank() < 2) return CountAll(context, input, is_binary);
  RETURN_IF_ERROR(CheckRank(input, 2, "input"));
  return Count(context, input, is_binary, {input.dim(0)},
               [&](int64_t i) { return i / input.dim(1); });
}

absl::Status SparseBincount(KernelContext& context, bool is_binary) {
  const Tensor& values = context.input(1);
  ASSIGN_OR_RETURN(const SparseLayout layout,
                   SparseLayout::Read(context.input(0), &values, context.input(2)));
  RETURN_IF_ERROR(layout.CheckInBounds());
  if (layout.rank() < 2) return CountAll(context, values, is_binary);
  return Count(context, values, is_binary, {layout.shape[0]},
               [&](int64_t i) { return layout[i][0]; });
}

absl::Status RaggedBincount(KernelContext& context, bool is_binary) {
  const Tensor& values = context.input(1);
  ASSIGN_OR_RETURN(const Indices splits, Indices::Read(context.input(0), 1, "splits"));
  RETURN_IF_ERROR(CheckRowSplits(splits, values.size()));
  return Count(context, values, is_binary, {splits.size() - 1},
               [&](int64_t i) { return RowOf(splits, i); });
}

}  // namespace

void RegisterBincountOps(Registry& registry) {
  registry.Add(PureOp("Bincount(arr: int32, size: int32, weights: T) -> (bins: T)"),
               Stateless(Bincount));
  const auto define = [](const char* head) {
    return PureOp(
        absl::StrCat(head, ", size: Tidx, weights: T) -> (output: T); binary_output=false"));
  };
  registry.Add(define("DenseBincount(input: Tidx"), WithAttrs(DenseBincount, "binary_output"));
  registry.Add(
      define("SparseBincount(indices: int64, values: Tidx, dense_shape: int64").NeedsRealInputs(),
      WithAttrs(SparseBincount, "binary_output"));
  registry.Add(define("RaggedBincount(splits: int64, values: Tidx").NeedsRealInputs(),
               WithAttrs(RaggedBincount, "binary_output"));
}

}  // namespace graphtap
