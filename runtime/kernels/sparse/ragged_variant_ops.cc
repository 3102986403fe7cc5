// Ragged tensors as variants, which is how tf.map_fn and tf.print loop over their rows.

#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/metered_vector.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/lists/container.h"
#include "runtime/kernels/sparse/index_groups.h"
#include "runtime/kernels/sparse/layouts.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// With no splits, it is a dense tensor.
class RaggedVariant final : public Container {
 public:
  static absl::StatusOr<Handle> Create(NestedSplits nested, Tensor values) {
    auto ragged = std::make_shared<RaggedVariant>();
    RETURN_IF_ERROR(ragged->NoteNesting(values));
    ragged->nested_ = std::move(nested);
    ragged->values_ = std::move(values);
    return ragged;
  }

  const NestedSplits& nested() const { return nested_; }
  const Tensor& values() const { return values_; }

  absl::StatusOr<Handle> ZeroedCopy() const override {
    ASSIGN_OR_RETURN(Tensor zeros, Zeroed(values_));
    return Create(nested_, std::move(zeros));
  }

  absl::StatusOr<Handle> Plus(const Container& other) const override {
    const auto* const ragged = dynamic_cast<const RaggedVariant*>(&other);
    if (ragged == nullptr || !std::ranges::equal(nested_, ragged->nested_, std::ranges::equal)) {
      return InvalidArgument("a ragged tensor can only be added to one with the same rows");
    }
    ASSIGN_OR_RETURN(Tensor sum, Summed(values_, ragged->values_));
    return Create(nested_, std::move(sum));
  }

 private:
  NestedSplits nested_;
  Tensor values_;
};

absl::StatusOr<Handle> RowAsVariant(const NestedSplits& nested, const Tensor& values, int64_t row) {
  if (nested.empty()) {
    ASSIGN_OR_RETURN(Tensor dense, Selected(values, 0, row));
    return RaggedVariant::Create({}, std::move(dense));
  }
  int64_t begin = nested[0][row];
  int64_t end = nested[0][row + 1];
  NestedSplits inner;
  inner.reserve(nested.size() - 1);
  for (const Indices& whole : std::span(nested).subspan(1)) {
    ASSIGN_OR_RETURN(Indices splits, Indices::Zeros({end - begin + 1}));
    for (int64_t i = begin; i <= end; ++i)
      splits.mutable_data()[i - begin] = whole[i] - whole[begin];
    inner.push_back(std::move(splits));
    begin = whole[begin];
    end = whole[end];
  }
  ASSIGN_OR_RETURN(Tensor part, SlicedAlong(values, 0, begin, end - begin));
  return RaggedVariant::Create(std::move(inner), std::move(part));
}

absl::Status RaggedToVariant(KernelContext& context, bool is_batched) {
  const int levels = context.input_count() - 1;
  const Tensor& values = context.input(levels);
  NestedSplits nested;
  if (levels > 0) {
    ASSIGN_OR_RETURN(nested, ReadNested(context, levels));
  }
  if (!is_batched) {
    ASSIGN_OR_RETURN(Handle whole, RaggedVariant::Create(std::move(nested), values));
    return SetHandle(context, 0, std::move(whole));
  }
  RETURN_IF_ERROR(CheckMinRank(values, 1, "values"));
  const int64_t rows = levels > 0 ? nested[0].size() - 1 : values.dim(0);
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, {rows}));
  for (int64_t row = 0; row < rows; ++row) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    ASSIGN_OR_RETURN(output->mutable_values<Handle>()[row], RowAsVariant(nested, values, row));
  }
  return absl::OkStatus();
}

using RaggedParts = std::vector<const RaggedVariant*>;

absl::StatusOr<RaggedParts> ReadRaggedParts(const Tensor& variants, int64_t levels, DType dtype) {
  RaggedParts parts(variants.size());
  for (int64_t i = 0; i < variants.size(); ++i) {
    parts[i] = dynamic_cast<const RaggedVariant*>(variants.values<Handle>()[i].get());
    if (parts[i] == nullptr) return InvalidArgument("variant ", i, " is not a ragged tensor");
    if (std::ssize(parts[i]->nested()) == levels && parts[i]->values().dtype() == dtype) continue;
    return InvalidArgument("variant ", i, " holds ", DTypeName(parts[i]->values().dtype()),
                           " of ragged rank ", parts[i]->nested().size(), ", not ",
                           DTypeName(dtype), " of ragged rank ", levels);
  }
  return parts;
}

// Returns the splits that give each part one row.
absl::StatusOr<Indices> SplitsBetween(const RaggedParts& parts) {
  ASSIGN_OR_RETURN(Indices splits, Indices::Zeros({std::ssize(parts) + 1}));
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    RETURN_IF_ERROR(CheckMinRank(parts[i]->values(), 1, "values"));
    const NestedSplits& nested = parts[i]->nested();
    const int64_t rows = nested.empty() ? parts[i]->values().dim(0) : nested[0].size() - 1;
    ASSIGN_OR_RETURN(splits.mutable_data()[i + 1], AddSizes(splits[i], rows));
  }
  return splits;
}

// Returns the parts' splits of one level, end to end.
absl::StatusOr<Indices> SplitsWithin(const RaggedParts& parts, int64_t level) {
  int64_t count = 1;
  for (const RaggedVariant* const part : parts) count += part->nested()[level].size() - 1;
  ASSIGN_OR_RETURN(Indices splits, Indices::Zeros({count}));
  int64_t* last = splits.mutable_data();
  for (const RaggedVariant* const part : parts) {
    const Indices& own = part->nested()[level];
    const int64_t offset = *last;
    for (int64_t i = 1; i < own.size(); ++i) {
      ASSIGN_OR_RETURN(last[1], AddSizes(offset, own[i]));
      ++last;
    }
  }
  return splits;
}

// Joins the parts' values. If they are stacked, each becomes one row.
absl::StatusOr<Tensor> ValuesOf(const RaggedParts& parts, DType dtype, bool are_stacked) {
  if (parts.empty()) return Tensor::Allocate(dtype, {0});
  MeteredVector<Tensor> values;
  RETURN_IF_ERROR(values.Resize(std::ssize(parts)));
  for (int64_t i = 0; i < values.size(); ++i) {
    const Tensor& own = parts[i]->values();
    values[i] = are_stacked ? own.Reshaped(Joined({1}, own.shape())) : own;
  }
  return JoinedRows(values.items());
}

absl::Status RaggedFromVariant(KernelContext& context, int64_t inner_levels) {
  const Tensor& variants = context.input(0);
  const auto levels = static_cast<int>(context.node().outputs.size()) - 1;
  const DType dtype = context.node().outputs[levels].dtype;
  const bool is_dense = levels == 0 && inner_levels <= 0;
  if (inner_levels == -1) inner_levels = is_dense ? 0 : levels - variants.rank();
  if (inner_levels < 0 || (!is_dense && inner_levels != levels - variants.rank())) {
    return InvalidArgument("variants of shape ", ShapeText(variants.shape()), " and ragged rank ",
                           inner_levels, " cannot give ragged rank ", levels);
  }
  ASSIGN_OR_RETURN(const RaggedParts parts, ReadRaggedParts(variants, inner_levels, dtype));
  if (is_dense && variants.rank() == 0) return context.SetOutput(0, parts[0]->values());
  int output = 0;
  // The variants' own inner axes become rows of equal length.
  for (int axis = 1; !is_dense && axis < variants.rank(); ++axis) {
    ASSIGN_OR_RETURN(const Indices splits,
                     EvenSplits(Product(variants.shape(), 0, axis), variants.dim(axis)));
    RETURN_IF_ERROR(SetIndices(context, output++, splits));
  }
  if (!is_dense && variants.rank() > 0) {
    ASSIGN_OR_RETURN(const Indices splits, SplitsBetween(parts));
    RETURN_IF_ERROR(SetIndices(context, output++, splits));
  }
  for (int64_t level = 0; level < inner_levels; ++level) {
    ASSIGN_OR_RETURN(const Indices splits, SplitsWithin(parts, level));
    RETURN_IF_ERROR(SetIndices(context, output++, splits));
  }
  return context.SetOutput(output, ValuesOf(parts, dtype, is_dense));
}

}  // namespace

void RegisterRaggedVariantOps(Registry& registry) {
  registry.Add(PureOp("RaggedTensorToVariant(rt_nested_splits: RAGGED_RANK*Tsplits, "
                      "rt_dense_values: Tvalues) -> (encoded_ragged: variant); "
                      "batched_input: bool, Tsplits=int64")
                   .NeedsRealInputs(),
               WithAttrs(RaggedToVariant, "batched_input"));
  registry.Add(PureOp("RaggedTensorFromVariant(encoded_ragged: variant) -> "
                      "(output_nested_splits: output_ragged_rank*Tsplits, "
                      "output_dense_values: Tvalues); input_ragged_rank: int, Tsplits=int64")
                   .NeedsRealInputs(),
               WithAttrs(RaggedFromVariant, "input_ragged_rank"));
}

}  // namespace graphtap
