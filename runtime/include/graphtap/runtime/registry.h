#pragma once

#include <functional>
#include <map>
#include <memory>
#include <source_location>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/runtime/op_def.h"

namespace graphtap {

class Kernel;
struct KernelSetup;

enum class Device : uint8_t { kCpu, kGpu };

// Reads "cpu", "gpu" or "auto", in any letter case. "auto" is the best device that there is; if
// that is the CPU, `fallback` is set to a line that says why. With no GPU, "gpu" says what is
// missing.
absl::StatusOr<Device> ChooseDevice(absl::string_view name, std::string* fallback = nullptr);

using KernelFactory = std::function<absl::StatusOr<std::unique_ptr<Kernel>>(const KernelSetup&)>;

// Holds ops and kernels by name. To add your own, copy BuiltInRegistry().
class Registry {
 public:
  // Adds an op, and its kernel for the CPU.
  void Add(const OpDef& op, KernelFactory cpu_kernel,
           std::source_location where = std::source_location::current());

  // Ops that are added from now on are listed under this heading.
  void BeginFamily(std::string family) { family_ = std::move(family); }

  // Adds a kernel for a known op.
  void AddKernel(const std::string& op, Device device, KernelFactory kernel,
                 std::source_location where = std::source_location::current());

  // Returns the first mistake in the calls above. A graph refuses to load with a registry that has
  // one.
  const absl::Status& status() const { return status_; }

  // Both return null if there is no such op or kernel.
  const OpDef* FindOp(absl::string_view op) const;
  const KernelFactory* FindKernel(absl::string_view op, Device device) const;

  // Returns the ops of each family, by name.
  std::map<std::string, std::vector<const OpDef*>> ListOps() const;

  // Returns "; did you mean 'MatMul'?", or "" if no op's name is near.
  std::string Suggest(absl::string_view op) const;

 private:
  struct RegisteredKernel {
    KernelFactory factory;
    std::source_location where;
  };
  struct Entry {
    OpDef op;
    std::string family;
    std::source_location where;
    std::map<Device, RegisteredKernel> kernels;
  };

  std::map<std::string, Entry, std::less<>> entries_;
  std::string family_;
  absl::Status status_;
};

const Registry& BuiltInRegistry();

}  // namespace graphtap
