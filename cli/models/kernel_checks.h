#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace graphtap {

struct KernelReport {
  struct Difference {
    std::string name;  // The case's name.
    std::string text;
  };

  std::string device;
  int64_t cases = 0;
  std::vector<Difference> differences;
};

// Compares each GPU kernel with the CPU's. A fault in one ruins the GPU for the rest of its
// process, so the work is done in a child, and another takes over after a fault. This process must
// not have used the GPU or started a thread.
absl::StatusOr<KernelReport> CheckKernels();

}  // namespace graphtap
