#pragma once

#include <atomic>

#include <absl/functional/function_ref.h>

#include "daemon/versions/version.h"

namespace graphtap {

using RequestVisitor = absl::FunctionRef<absl::Status(const Endpoint&, std::span<const Tensor>)>;

// Visits the requests in TensorFlow Serving's warm-up file, if the model has one.
absl::Status ForEachWarmUpRequest(const Version& version, RequestVisitor visit);

// Runs a version's signatures before any caller does, since a plan's first step is its slowest.
// What they print is not recorded.
//
// The requests in the warm-up file must succeed. After those, each
// signature that changes no state gets zeros, which it may well refuse.
absl::Status WarmUp(const Version& version, const std::atomic<bool>* cancelled);

}  // namespace graphtap
