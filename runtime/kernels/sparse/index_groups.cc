#include "runtime/kernels/sparse/index_groups.h"

#include <numeric>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"

namespace graphtap {

absl::StatusOr<IndexGroups> IndexGroups::Of(const Tensor& keys) {
  const int64_t count = keys.dim(0);
  const auto is_before = [&](int64_t a, int64_t b) {
    const auto key = [&](int64_t i) {
      return keys.values<int64_t>().subspan(i * keys.dim(1), keys.dim(1));
    };
    return std::ranges::lexicographical_compare(key(a), key(b));
  };
  ASSIGN_OR_RETURN(Indices order, Indices::Zeros({count}));
  ASSIGN_OR_RETURN(Indices splits, Indices::Zeros({count + 1}));
  ASSIGN_OR_RETURN(Indices firsts, Indices::Zeros({count}));
  std::iota(order.mutable_data(), order.mutable_data() + count, int64_t{0});
  std::stable_sort(order.mutable_data(), order.mutable_data() + count, is_before);
  int64_t groups = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (i == 0 || is_before(order[i - 1], order[i])) firsts.mutable_data()[groups++] = order[i];
    splits.mutable_data()[groups] = i + 1;
  }
  ASSIGN_OR_RETURN(firsts, FirstIndices(firsts, groups));
  return IndexGroups(std::move(order), std::move(splits), std::move(firsts));
}

absl::StatusOr<Tensor> IndexGroups::FirstRows(const Tensor& tensor) const {
  return Gathered(tensor, firsts_);
}

absl::StatusOr<Tensor> IndexGroups::Reduced(const Tensor& values, Combine how) const {
  ASSIGN_OR_RETURN(const Combiner combine, Combiner::Create(how, values.dtype()));
  ASSIGN_OR_RETURN(Tensor reduced, FirstRows(values));
  for (int64_t group = 0; group < size(); ++group) {
    for (const int64_t entry : (*this)[group].subspan(1)) combine(values, entry, reduced, group, 1);
  }
  return reduced;
}

absl::StatusOr<Indices> FirstIndices(const Indices& all, int64_t count) {
  ASSIGN_OR_RETURN(const Tensor first, SlicedAlong(all.tensor(), 0, 0, count));
  return Indices::Read(first);
}

absl::StatusOr<Tensor> JoinedRows(std::span<const Tensor> parts) {
  const Shape row = Dims(parts[0].shape(), 1);
  int64_t rows = 0;
  for (const Tensor& part : parts) {
    if (part.rank() == 0 || Dims(part.shape(), 1) != row) {
      return InvalidArgument("cannot join the rows of shapes ", ShapeText(parts[0].shape()),
                             " and ", ShapeText(part.shape()));
    }
    ASSIGN_OR_RETURN(rows, AddSizes(rows, part.dim(0)));
  }
  ASSIGN_OR_RETURN(Tensor whole, Tensor::Allocate(parts[0].dtype(), Joined({rows}, row)));
  int64_t at = 0;
  for (const Tensor& part : parts) {
    CopyElements(part, 0, whole, at, part.size());
    at += part.size();
  }
  return whole;
}

}  // namespace graphtap
