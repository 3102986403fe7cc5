// Runs several requests as one step: their rows are joined, and the outputs' rows are split again.
#pragma once

#include <span>

#include "daemon/serving/request.h"

namespace graphtap {

// Removes the first of the decoded `requests`, and all that can share a step with it, and returns
// them.
Requests TakeBatch(Requests& requests);

absl::StatusOr<std::vector<Tensor>> JoinInputs(const Requests& batch);

// Gives each request its outputs. Fails unless each has a row for each row that went in.
absl::Status SplitOutputs(std::span<const Tensor> outputs, const Requests& batch);

}  // namespace graphtap
