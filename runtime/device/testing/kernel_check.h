#pragma once

#include "runtime/device/testing/kernel_cases.h"

namespace graphtap::gpu {

// Returns text such as "MatMul half [5,7] [7,3]".
std::string DescribeCase(const KernelCase& kernel_case, DType dtype);

// Runs the case on the GPU and on the CPU, with its floats as `dtype`: as it is, and then with NaN
// and each infinity in each of its inputs. The error says where the two differ.
absl::Status CheckKernel(const KernelCase& kernel_case, DType dtype);

}  // namespace graphtap::gpu
