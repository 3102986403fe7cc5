// Several element-wise ops on floats as one. They run on a few thousand bytes at a time, so what
// passes between them stays in the first-level cache. The results are those of the separate ops.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/vector_math.h"

namespace graphtap {

// There can be this many links, and so twice as many inputs.
inline constexpr size_t kMaxElementwiseLinks = 16;

struct ElementwiseLink {
  const Node* node = nullptr;  // It is blamed for an error, and must outlive the kernel.
  std::optional<FloatOp> op;   // Without one, the link applies `map` to its first operand.
  FloatMap map;
  std::array<size_t, 2> operands{};  // These count the inputs, and then the links' results.
};

// Says that an input stands for one output of a Split of it, as a recurrent cell's gate does. The
// chain reads that part where it lies.
struct SplitInput {
  size_t input = 0;
  const Node* split = nullptr;  // It must outlive the kernel.
  int64_t axis = 0;
  int output = 0;
};

// The last link gives the output.
KernelOr CreateElementwiseChain(std::vector<ElementwiseLink> links, std::vector<SplitInput> splits);

}  // namespace graphtap
