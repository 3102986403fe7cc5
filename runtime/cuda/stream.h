#pragma once

#include "runtime/device/backend/backend.h"

namespace graphtap::gpu {

absl::StatusOr<std::unique_ptr<Stream>> OpenCudaStream(const Services& services);

}  // namespace graphtap::gpu
