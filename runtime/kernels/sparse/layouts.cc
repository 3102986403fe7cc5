#include "runtime/kernels/sparse/layouts.h"

#include "base/status.h"

namespace graphtap {

absl::StatusOr<SparseLayout> SparseLayout::Read(const Tensor& indices, const Tensor* values,
                                                const Tensor& shape) {
  ASSIGN_OR_RETURN(Indices matrix, Indices::Read(indices, 2, "indices"));
  ASSIGN_OR_RETURN(Shape sizes, ReadVector(shape, "the dense shape"));
  if (sizes.size() > kMaxRank || indices.dim(1) != shape.size() ||
      std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    return InvalidArgument("indices of shape ", ShapeText(indices.shape()),
                           " do not suit the dense shape ", IndexText(Dims(sizes, 0)));
  }
  if (values != nullptr && values->shape() != Shape{indices.dim(0)}) {
    return InvalidArgument("there are ", indices.dim(0), " indices, but the values have shape ",
                           ShapeText(values->shape()));
  }
  // Indices without columns take no memory, so nothing else limits their number.
  if (sizes.empty() && indices.dim(0) > 1) return InvalidArgument("a scalar has only one index");
  return SparseLayout{std::move(matrix), std::move(sizes)};
}

absl::Status SparseLayout::CheckInBounds() const {
  for (int64_t i = 0; i < count(); ++i) {
    const auto fits = [](int64_t index, int64_t size) { return index >= 0 && index < size; };
    if (std::ranges::equal((*this)[i], shape, fits)) continue;
    return InvalidArgument("indices[", i, "] = ", IndexText((*this)[i]),
                           " is out of bounds: need 0 <= index < ", ShapeText(shape));
  }
  return absl::OkStatus();
}

int64_t Position(std::span<const int64_t> index, const Shape& shape) {
  int64_t position = 0;
  for (size_t axis = 0; axis < index.size(); ++axis)
    position = position * shape[axis] + index[axis];
  return position;
}

absl::Status CheckRowSplits(const Indices& splits, int64_t value_count) {
  if (splits.size() > 0 && splits[0] == 0 && splits[splits.size() - 1] == value_count &&
      std::ranges::is_sorted(splits)) {
    return absl::OkStatus();
  }
  return InvalidArgument("Ragged splits must be sorted, start with 0 and end with ", value_count);
}

absl::StatusOr<Indices> EvenSplits(int64_t rows, int64_t length) {
  ASSIGN_OR_RETURN(const int64_t count, AddSizes(rows, 1));
  ASSIGN_OR_RETURN(Indices splits, Indices::Zeros({count}));
  for (int64_t i = 0; i < count; ++i) splits.mutable_data()[i] = i * length;
  return splits;
}

absl::Status CheckNested(const NestedSplits& nested, const Tensor& values) {
  RETURN_IF_ERROR(CheckMinRank(values, 1, "values"));
  if (nested.empty() || nested.size() > kMaxRank) {
    return InvalidArgument("the ragged rank must be from 1 to ", kMaxRank, ", not ", nested.size());
  }
  int64_t count = values.dim(0);
  for (size_t level = nested.size(); level-- > 0; count = nested[level].size() - 1) {
    RETURN_IF_ERROR(CheckRowSplits(nested[level], count));
  }
  return absl::OkStatus();
}

absl::StatusOr<NestedSplits> ReadNested(const KernelContext& context, int count) {
  NestedSplits nested;
  for (int level = 0; level < count; ++level) {
    ASSIGN_OR_RETURN(Indices splits, Indices::Read(context.input(level), 1, "splits"));
    nested.push_back(std::move(splits));
  }
  RETURN_IF_ERROR(CheckNested(nested, context.input(count)));
  return nested;
}

}  // namespace graphtap
