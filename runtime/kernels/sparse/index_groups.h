// Brings together the entries of a sparse tensor that share an index, or a part of one.
#pragma once

#include "runtime/kernels/array/combiner.h"
#include "runtime/kernels/array/index_math.h"

namespace graphtap {

class IndexGroups {
 public:
  // `keys` is a matrix of int64 with a row for each entry. Groups come in the order of their keys.
  static absl::StatusOr<IndexGroups> Of(const Tensor& keys);

  int64_t size() const { return firsts_.size(); }

  // Returns a group's entries, in the order in which they were given.
  std::span<const int64_t> operator[](int64_t group) const {
    return {order_.begin() + splits_[group], order_.begin() + splits_[group + 1]};
  }

  // Returns all the entries, group by group.
  const Indices& order() const { return order_; }

  // Returns, for each group, the row of `tensor` that belongs to its first entry.
  absl::StatusOr<Tensor> FirstRows(const Tensor& tensor) const;

  // Returns one value for each group, from a vector with one for each entry.
  absl::StatusOr<Tensor> Reduced(const Tensor& values, Combine how) const;

 private:
  IndexGroups(Indices order, Indices splits, Indices firsts)
      : order_(std::move(order)), splits_(std::move(splits)), firsts_(std::move(firsts)) {}

  Indices order_;
  Indices splits_;
  Indices firsts_;
};

// Returns the first `count` of `all`, which is a vector.
absl::StatusOr<Indices> FirstIndices(const Indices& all, int64_t count);

// Joins one or more tensors of one dtype along their first axis. Fails if their other sizes differ.
absl::StatusOr<Tensor> JoinedRows(std::span<const Tensor> parts);

}  // namespace graphtap
