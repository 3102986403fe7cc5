// The slices of a tensor that the innermost vectors of a tensor of indices name.
#pragma once

#include "runtime/kernels/array/combiner.h"
#include "runtime/kernels/array/index_math.h"

namespace graphtap {

struct Slices {
  static constexpr int64_t kNowhere = -1;

  static absl::StatusOr<Slices> Find(const Tensor& given, const Shape& whole);

  // Fails if an index is out of range. `what` comes before the shape in the error.
  absl::Status CheckAllExist(absl::string_view what, const Shape& whole) const;

  Indices indices;
  Indices rows;  // This has the slice that each vector names, or kNowhere.
  Shape shape;   // This is the shape of one slice.
};

absl::StatusOr<bool> IgnoresBadIndices(const Node& node);

// Merges updates into slices, for a node with the attributes T and bad_indices_policy.
struct Scatter {
  static absl::StatusOr<Scatter> Create(const Node& node, Combine how);

  absl::Status Apply(const Tensor& indices, const Tensor& updates, Tensor& output) const;

  Combiner combine;
  bool ignores_bad_indices;
};

}  // namespace graphtap
