// Rows of different lengths, whose values lie end to end in one vector.
#pragma once

#include "runtime/kernels/array/index_math.h"

namespace graphtap {

// Reads where each row starts, and where the last ends. Fails unless they cover `value_count`
// values.
absl::StatusOr<Indices> ReadRowSplits(const Tensor& tensor, int64_t value_count);

// Sets two outputs to the indices and the shape of a sparse matrix, given where each row ends.
absl::Status SetSparseRows(KernelContext& context, std::span<const int64_t> ends,
                           int indices_output, int shape_output);

}  // namespace graphtap
