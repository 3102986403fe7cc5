// Stands in for the CUDA calls that need a GPU, so that the plugin's host code runs without one.
// Descriptors are still made by the real cuBLASLt and cuDNN, which check them. The work is read
// back out of those descriptors, and done by the test device.
#pragma once

#include <cuda_runtime_api.h>

#include "runtime/device/backend/commands.h"

namespace graphtap::gpu {

// Runs the command now, or adds it to the stream's capture.
cudaError_t Simulate(const Command& command, cudaStream_t stream);

bool IsCapturing(cudaStream_t stream);

inline Address AddressIn(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace graphtap::gpu
