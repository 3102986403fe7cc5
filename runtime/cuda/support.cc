#include "runtime/cuda/support.h"

namespace graphtap::gpu {
namespace {

absl::Status Failure(bool is_out_of_memory, absl::string_view call, absl::string_view reason) {
  if (is_out_of_memory)
    return absl::ResourceExhaustedError(absl::StrCat("out of memory in ", call));
  return absl::InternalError(absl::StrCat("the GPU failed in ", call, ": ", reason));
}

}  // namespace

absl::Status Check(cudaError_t result, absl::string_view call) {
  if (result == cudaSuccess) return absl::OkStatus();
  return Failure(result == cudaErrorMemoryAllocation, call, cudaGetErrorString(result));
}

absl::Status Check(cublasStatus_t result, absl::string_view call) {
  if (result == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return Failure(result == CUBLAS_STATUS_ALLOC_FAILED, call, cublasLtGetStatusString(result));
}

absl::Status Check(cudnnStatus_t result, absl::string_view call) {
  if (result == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  return Failure(result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
                     result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED,
                 call, cudnnGetErrorString(result));
}

Mutex& WholeDeviceMutex() {
  static Mutex mutex;
  return mutex;
}

}  // namespace graphtap::gpu
