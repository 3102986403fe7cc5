// Declares what the test device does for each command. Each may throw a CheckedMemory::Fault.
#pragma once

#include "runtime/device/testing/checked_memory.h"

namespace graphtap::gpu {

void Execute(const OwnCommand& command, CheckedMemory& memory);

// The libraries turn down some valid shapes, mostly with 2^16 or more along one axis. Which ones
// differs by GPU and by version, so these turn down all that are that long.
inline bool IsRefused(const Gemm& gemm) { return gemm.problem.n > UINT16_MAX; }
inline bool IsRefused(const Convolve& convolve) { return convolve.geometry.batch > UINT16_MAX; }

// These follow the libraries' documents, and fail on what those forbid.
void Execute(const Gemm& gemm, CheckedMemory& memory);
void Execute(const Convolve& convolve, CheckedMemory& memory);

}  // namespace graphtap::gpu
