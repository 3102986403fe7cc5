// The table of cases that `graphtap devices --check` runs.
#pragma once

#include "graphtap/runtime/op_def.h"

namespace graphtap::gpu {

// One node, to run on the CPU and on a device, with its floats as they are and again as halves.
struct KernelCase {
  std::string op;
  std::vector<Tensor> inputs;
  std::map<std::string, AttrValue> attrs;
  int variables = 0;  // This many of the first inputs are the values of variables.
};

std::vector<KernelCase> ListKernelCases();

}  // namespace graphtap::gpu
