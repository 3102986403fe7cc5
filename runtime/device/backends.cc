#include "runtime/device/backends.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include <absl/strings/match.h>

#include "base/install_prefix.h"
#include "base/status.h"
#include "graphtap/base/mutex.h"
#include "graphtap/runtime/registry.h"
#include "runtime/device/testing/test_device.h"

namespace graphtap::gpu {
namespace {

struct OpenedBackends {
  Mutex mutex;
  std::map<std::string, Backend*> by_name ABSL_GUARDED_BY(mutex);
};

absl::StatusOr<Backend*> LoadPlugin(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) {
    return absl::FailedPreconditionError(
        "the CUDA plugin " + path +
        " is missing; it is built when CMake finds CUDA Toolkit 13 and cuDNN 9");
  }
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const symbol = library == nullptr ? nullptr : dlsym(library, "GraphtapOpenBackend");
  if (symbol == nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("the CUDA plugin does not load: ", dlerror()));
  }
  absl::StatusOr<Backend*> backend;
  if (!reinterpret_cast<decltype(&GraphtapOpenBackend)>(symbol)(kInterfaceVersion, &backend)) {
    return absl::FailedPreconditionError(path + " belongs to another version of graphtap");
  }
  return backend;
}

absl::StatusOr<Backend*> OpenNamed(const std::string& name) {
  if (name.empty() || absl::EqualsIgnoreCase(name, "cuda")) return LoadPlugin(CudaPluginPath());
  if (absl::EqualsIgnoreCase(name, "test")) return &TestDevice();
  if (absl::StrContains(name, '/')) return LoadPlugin(name);
  return InvalidArgument("GRAPHTAP_GPU_BACKEND must be cuda, test or a plugin's path, not '", name,
                         "'");
}

}  // namespace

absl::StatusOr<Backend*> FindBackend() {
  static auto* const kOpened = new OpenedBackends;  // Steps may still run as the process ends.
  const char* const chosen = std::getenv("GRAPHTAP_GPU_BACKEND");
  const std::string name = chosen == nullptr ? "" : chosen;
  const MutexLock lock(kOpened->mutex);
  if (!kOpened->by_name.contains(name)) {
    ASSIGN_OR_RETURN(kOpened->by_name[name], OpenNamed(name));
  }
  return kOpened->by_name.at(name);
}

}  // namespace graphtap::gpu

namespace graphtap {

absl::StatusOr<Device> ChooseDevice(absl::string_view name, std::string* fallback) {
  if (absl::EqualsIgnoreCase(name, "cpu")) return Device::kCpu;
  const bool is_auto = absl::EqualsIgnoreCase(name, "auto");
  if (!is_auto && !absl::EqualsIgnoreCase(name, "gpu")) {
    return InvalidArgument("the device must be cpu, gpu or auto, not '", name, "'");
  }
  absl::Status found = Within("no GPU", gpu::FindBackend().status());
  if (found.ok()) return Device::kGpu;
  if (!is_auto) return found;
  if (fallback != nullptr) *fallback = absl::StrCat("using the CPU, as there is ", found.message());
  return Device::kCpu;
}

}  // namespace graphtap
