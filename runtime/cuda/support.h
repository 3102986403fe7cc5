// Holds what all the calls into NVIDIA's libraries share.
#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include "base/status.h"
#include "graphtap/base/mutex.h"
#include "runtime/device/backend/backend.h"

// Returns a failed call's status, with the name of the function.
#define RETURN_IF_FAILED(function, ...) RETURN_IF_ERROR(Check(function(__VA_ARGS__), #function))

namespace graphtap::gpu {

// These turn a result into a status. Out of memory is RESOURCE_EXHAUSTED, and all else INTERNAL.
absl::Status Check(cudaError_t result, absl::string_view call);
absl::Status Check(cublasStatus_t result, absl::string_view call);
absl::Status Check(cudnnStatus_t result, absl::string_view call);

// A call that waits for the whole device would spoil a capture on another thread, so both hold
// this.
Mutex& WholeDeviceMutex();

// A library's handle, which `kDestroy` ends.
template <typename Handle, auto kDestroy>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() {
    if (handle_ != nullptr) kDestroy(handle_);
  }

  Handle* place() { return &handle_; }
  operator Handle() const { return handle_; }  // NOLINT(google-explicit-constructor)

 private:
  Handle handle_ = nullptr;
};

template <auto kDestroy, typename Handle>
void DestroyAlone(Handle handle) {
  const MutexLock lock(WholeDeviceMutex());
  kDestroy(handle);
}

inline void* PointerTo(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Holds what a library call needs of the stream that it runs on.
struct CallSite {
  static constexpr size_t kWorkspaceBytes = size_t{64} << 20;

  cudaStream_t stream;
  void* workspace;
  bool is_capturing;  // If so, nothing may be chosen or measured.
};

// The most plans that a stream keeps for each library.
inline constexpr size_t kMaxPlans = 512;

}  // namespace graphtap::gpu
