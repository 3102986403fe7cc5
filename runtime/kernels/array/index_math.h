// Reads and checks the shapes and indices that a graph supplies, and that may therefore be
// anything.
#pragma once

#include "runtime/kernels/indices.h"

namespace graphtap {

// The values of an integer tensor of any size, as int64. They count against the memory limit.
class Indices {
 public:
  static absl::StatusOr<Indices> Read(const Tensor& tensor);
  // `what` names the tensor if it has another rank.
  static absl::StatusOr<Indices> Read(const Tensor& tensor, int rank, absl::string_view what);
  static absl::StatusOr<Indices> Zeros(Shape shape);

  const Tensor& tensor() const { return tensor_; }
  const Shape& shape() const { return tensor_.shape(); }
  int64_t size() const { return tensor_.size(); }

  const int64_t* begin() const { return reinterpret_cast<const int64_t*>(tensor_.data()); }
  const int64_t* end() const { return begin() + size(); }
  int64_t operator[](int64_t position) const { return begin()[position]; }

  // Use this only on what Zeros() made, because what Read() returns may be shared.
  int64_t* mutable_data() { return reinterpret_cast<int64_t*>(tensor_.mutable_data()); }

  // Returns the largest value, or -1 if there is none above that.
  int64_t Max() const;

  // Returns "[1,0]" for the fourth element of a matrix with three columns, and "" in a scalar.
  std::string PositionText(int64_t position) const;

  // Fails, unless all are from 0 to below `limit`, with "WHAT[1] = 3 is not in [0, 3)".
  absl::Status CheckAllBelow(int64_t limit, absl::string_view what) const;

 private:
  explicit Indices(Tensor tensor) : tensor_(std::move(tensor)) {}

  Tensor tensor_;
};

// Sets an output of any integer dtype.
absl::Status SetIndices(KernelContext& context, int output, const Indices& indices);

// Reads a short 1-dimensional tensor. `what` names it in the error.
absl::StatusOr<Shape> ReadVector(const Tensor& tensor, absl::string_view what);

// Reads a 0-dimensional tensor that is not negative.
absl::StatusOr<int64_t> ReadCount(const Tensor& tensor, absl::string_view what);

// Both fail on overflow.
absl::StatusOr<int64_t> AddSizes(int64_t a, int64_t b);
absl::StatusOr<int64_t> MultiplySizes(int64_t a, int64_t b);

// Returns shape[begin, end), cut short where the shape is.
Shape Dims(const Shape& shape, size_t begin, size_t end = kMaxRank);
Shape Joined(Shape first, const Shape& second);

// Moves an index on in row-major order, and from the last back to the first.
void Advance(Shape& index, const Shape& shape);

// Returns text such as "[1, 2]", as TensorFlow quotes an index.
std::string IndexText(std::span<const int64_t> index);

// Fails, if the tensor's rank is lower, with "WHAT must be at least 2-dimensional, not [3]".
absl::Status CheckMinRank(const Tensor& tensor, int rank, absl::string_view what);

// Checks that `data` has one row for each element of `ids`, which `what` names.
absl::Status CheckStartsWith(const Tensor& data, const Shape& ids, absl::string_view what);

}  // namespace graphtap
