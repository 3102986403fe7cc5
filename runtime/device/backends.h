#pragma once

#include "runtime/device/backend/backend.h"

namespace graphtap::gpu {

// Returns the backend that "gpu" stands for: the CUDA plugin, or else what GRAPHTAP_GPU_BACKEND
// names, which is "test" or a plugin's path. An error says what is missing.
absl::StatusOr<Backend*> FindBackend();

}  // namespace graphtap::gpu
