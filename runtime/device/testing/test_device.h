#pragma once

#include "runtime/device/backend/backend.h"

namespace graphtap::gpu {

inline constexpr uint64_t kTestDeviceBytes = uint64_t{4} << 30;

// A device for machines with no GPU. It runs the plugin's own kernels on the host, slowly, in
// memory that nothing else can reach, and only when it is waited for. It fails a batch that reads
// or writes out of bounds, uses freed or unwritten memory, or races with another stream. To read
// the staging memory of a copy that is under way is a segmentation fault.
//
// GRAPHTAP_TEST_DEVICE_FAULT makes it go wrong as hardware can:
//   wrong     tanh gives other numbers
//   crash     the sine of a tensor that starts with NaN stops the device for good
//   launch    the kernel for tanh does not start, and the device goes on
//   capture   no batch can be captured
[[gnu::visibility("default")]] Backend& TestDevice();

}  // namespace graphtap::gpu
