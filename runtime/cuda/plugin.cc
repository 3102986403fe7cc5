#include <absl/strings/str_format.h>

#include "runtime/cuda/dnn.h"
#include "runtime/cuda/stream.h"
#include "runtime/cuda/support.h"

namespace graphtap::gpu {
namespace {

constexpr int kOldestArchitecture = 75;

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(std::vector<DeviceInfo> devices) : devices_(std::move(devices)) {}

  const std::vector<DeviceInfo>& devices() const override { return devices_; }

  absl::StatusOr<Address> Allocate(uint64_t bytes) override {
    void* memory = nullptr;
    RETURN_IF_FAILED(cudaMalloc, &memory, bytes);
    return reinterpret_cast<Address>(memory);
  }

  void Free(Address address) override { DestroyAlone<cudaFree>(PointerTo(address)); }

  absl::StatusOr<std::unique_ptr<Stream>> OpenStream(const Services& services) override {
    return OpenCudaStream(services);
  }

  // Only an error that has ruined the context is returned by every later call.
  absl::Status CheckHealth() override {
    const MutexLock lock(WholeDeviceMutex());
    return Check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  }

 private:
  const std::vector<DeviceInfo> devices_;
};

absl::StatusOr<int> CountDevices() {
  int driver = 0;
  RETURN_IF_FAILED(cudaDriverGetVersion, &driver);
  if (driver == 0) return absl::FailedPreconditionError("no NVIDIA driver is installed");
  if (driver / 1000 < CUDART_VERSION / 1000) {
    return absl::FailedPreconditionError(
        absl::StrFormat("the NVIDIA driver is for CUDA %d.%d, and must be for %d or newer",
                        driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000));
  }
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaSuccess && count > 0) return count;
  return absl::FailedPreconditionError(
      absl::StrCat("the NVIDIA driver offers none (", cudaGetErrorString(result),
                   "); see nvidia-smi, CUDA_VISIBLE_DEVICES and access to /dev/nvidia*"));
}

absl::StatusOr<Backend*> OpenCuda() {
  RETURN_IF_ERROR(LoadCudnnParts());
  ASSIGN_OR_RETURN(const int count, CountDevices());
  std::vector<DeviceInfo> devices;
  for (int i = 0; i < count; ++i) {
    cudaDeviceProp device{};
    RETURN_IF_FAILED(cudaGetDeviceProperties, &device, i);
    const int architecture = 10 * device.major + device.minor;
    if (i == 0 && architecture < kOldestArchitecture) {
      return absl::FailedPreconditionError(
          absl::StrFormat("the %s is sm_%d, and must be sm_%d or newer", device.name, architecture,
                          kOldestArchitecture));
    }
    devices.push_back({device.name, absl::StrCat("sm_", architecture), device.totalGlobalMem});
  }
  return new CudaBackend(std::move(devices));
}

}  // namespace

[[gnu::visibility("default")]] bool GraphtapOpenBackend(int version,
                                                        absl::StatusOr<Backend*>* backend) {
  if (version == kInterfaceVersion) *backend = OpenCuda();
  return version == kInterfaceVersion;
}

}  // namespace graphtap::gpu
