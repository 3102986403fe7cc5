// Runs device/backend/threads.h on a GPU. This is the only file for nvcc.

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "runtime/cuda/kernels.h"
#include "runtime/device/backend/threads.h"

namespace graphtap::gpu {
namespace {

constexpr uint32_t kThreadsInBlock = 128;

struct GpuThreads {
  __device__ uint32_t rank() const { return is_warp ? threadIdx.x % kWarpSize : 0; }
  __device__ uint32_t size() const { return is_warp ? kWarpSize : 1; }

  __device__ float Load(const Array& array, int64_t index) const {
    if (array.type == Type::kFloat) return reinterpret_cast<const float*>(array.address)[index];
    if (array.type == Type::kHalf) {
      return __half2float(reinterpret_cast<const __half*>(array.address)[index]);
    }
    return Truth(reinterpret_cast<const uint8_t*>(array.address)[index] != 0);
  }

  __device__ void Store(const Array& array, int64_t index, float value) const {
    if (array.type == Type::kFloat) {
      reinterpret_cast<float*>(array.address)[index] = value;
    } else if (array.type == Type::kHalf) {
      reinterpret_cast<__half*>(array.address)[index] = __float2half_rn(value);
    } else {
      reinterpret_cast<uint8_t*>(array.address)[index] = value != 0 ? 1 : 0;
    }
  }

  __device__ int32_t LoadIndex(Address address, int64_t index) const {
    return reinterpret_cast<const int32_t*>(address)[index];
  }

  // All the threads of a warp have the same item, so all of them get here.
  __device__ float AllReduce(Function combine, float value) const {
    for (uint32_t distance = size() / 2; distance > 0; distance /= 2) {
      value = Combine(combine, value, __shfl_xor_sync(0xffffffff, value, distance));
    }
    return value;
  }

  bool is_warp;
};

template <typename Work>
__global__ void __launch_bounds__(kThreadsInBlock) RunItems(const __grid_constant__ Work work) {
  GpuThreads threads{UsesWarps(work)};
  const uint32_t item = threads.is_warp
                            ? blockIdx.x * (kThreadsInBlock / kWarpSize) + threadIdx.x / kWarpSize
                            : blockIdx.x * kThreadsInBlock + threadIdx.x;
  if (item < CountItems(work)) Compute(work, item, threads);
}

template <typename Work>
cudaError_t LaunchItems(const Work& work, cudaStream_t stream) {
  const uint32_t items_in_block = UsesWarps(work) ? kThreadsInBlock / kWarpSize : kThreadsInBlock;
  cudaLaunchConfig_t config{};
  config.gridDim = (CountItems(work) + items_in_block - 1) / items_in_block;
  config.blockDim = kThreadsInBlock;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, RunItems<Work>, work);
}

}  // namespace

cudaError_t LaunchKernel(const OwnCommand& command, cudaStream_t stream) {
  return std::visit([stream](const auto& work) { return LaunchItems(work, stream); }, command);
}

}  // namespace graphtap::gpu
