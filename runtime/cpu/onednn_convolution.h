#pragma once

#include <absl/functional/function_ref.h>

#include "graphtap/runtime/tensor.h"
#include "runtime/cpu/epilogue.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/cpu/window.h"

namespace graphtap {

// Says which of a convolution's three tensors is computed from the other two.
enum class Unknown : uint8_t { kOutput, kInput, kFilter };

// One node's convolutions of floats or bytes, through oneDNN. It keeps the code that oneDNN made
// for recent shapes, and a constant filter in the order in which that code reads it. Thread-safe.
class OneDnnConvolution {
 public:
  // Describes a convolution with a constant filter of int8. An output is `scales[channel]` times
  // the sum and the bias. The bias and the residual must be finite.
  struct Int8 {
    DType input;
    DType output;
    std::vector<float> scales;
  };

  // Asks for a convolution of floats with a constant filter, in which both are rounded first.
  struct Bfloat16 {};

  // A constant filter is asked for only when it must be packed.
  using Filter = absl::FunctionRef<absl::StatusOr<Tensor>()>;

  OneDnnConvolution(Unknown unknown, bool filter_is_constant);
  explicit OneDnnConvolution(Int8 int8);
  explicit OneDnnConvolution(Bfloat16 /*form*/);
  ~OneDnnConvolution();

  // Writes the unknown tensor. No tensor may be empty, and only an output has an epilogue.
  absl::Status Run(const Window& window, const void* input, Filter filter, const void* output,
                   const Epilogue& epilogue, const ThreadGroup& workers) const;

 private:
  class Cache;
  const std::unique_ptr<Cache> cache_;
};

}  // namespace graphtap
