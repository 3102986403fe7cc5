// Holds what lists, optionals and tensor arrays have in common.
#pragma once

#include <absl/functional/function_ref.h>

#include "base/status.h"
#include "graphtap/runtime/kernel.h"

namespace graphtap {

// Containers are destroyed, zeroed and added by recursion, which must not run out of stack.
inline constexpr int kMaxNesting = 32;

// The value of a variant that holds tensors.
class Container : public Object {
 public:
  // Returns a container like this one, with each tensor zeroed.
  virtual absl::StatusOr<Handle> ZeroedCopy() const = 0;

  // Returns a container with the sums of this one's tensors and the other's.
  virtual absl::StatusOr<Handle> Plus(const Container& other) const = 0;

 protected:
  // Call it before holding `tensor`. Fails if containers would nest too deeply.
  absl::Status NoteNesting(const Tensor& tensor);

 private:
  int depth_ = 1;
};

// Returns zeros of the same dtype and shape. Containers keep their structure.
absl::StatusOr<Tensor> Zeroed(const Tensor& tensor);

// Returns the sum of two tensors of one dtype and shape, which may hold containers.
absl::StatusOr<Tensor> Summed(const Tensor& a, const Tensor& b);

// Sets a variant or resource output to a scalar.
absl::Status SetHandle(KernelContext& context, int output, Handle object);

// Returns all that the two say about one shape. Fails if they disagree.
absl::StatusOr<PartialShape> Merged(PartialShape a, const PartialShape& b);

bool IsFullyDefined(const PartialShape& shape);

// Merges all but the first axis of `shape` into `row`. Fails for a scalar.
absl::Status MergeRowShape(const PartialShape& shape, PartialShape& row);

// Cuts a tensor along its first axis, and gives `take` each piece and its number.
absl::Status SplitRows(const Tensor& tensor, const Tensor& lengths,
                       absl::FunctionRef<absl::Status(int64_t, Tensor)> take);

}  // namespace graphtap
