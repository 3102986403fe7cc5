#pragma once

#include "runtime/device/ops/launch.h"

namespace graphtap::gpu {

// What a product or a convolution can do to each result as it writes it.
struct Epilogue {
  Tensor bias;      // One for each column or channel, or nothing.
  Tensor residual;  // As many as there are results, or nothing.
  Formula activation;

  // For a library that cannot: does it all in one more pass. `out` has the channels last.
  void ApplyTo(const Tensor& out) const;
};

// A node's `fused_ops`, on a device. kernels/post_ops.h says what they are.
class FusedOps {
 public:
  static bool Accepts(const Node& node);

  // Empty for a node with no `fused_ops`.
  explicit FusedOps(const Node& node);

  // Has `fill` compute a tensor of that shape, with as much in its epilogue as the shapes allow.
  // Then does the rest, and sets the output.
  absl::Status Run(
      KernelContext& context, const Shape& shape,
      absl::FunctionRef<absl::Status(const Epilogue& epilogue, const Tensor& out)> fill) const;

 private:
  enum class Kind : uint8_t { kReshape, kBias, kAdd, kActivation };
  struct Stage {
    Kind kind;
    int input = 0;
    Formula activation;
  };

  static bool Absorb(const Stage& stage, const Tensor& argument, int64_t channels, Shape& shape,
                     Epilogue& epilogue);
  static absl::StatusOr<Tensor> Apply(const Stage& stage, const Tensor& argument,
                                      const Tensor& value);

  std::vector<Stage> stages_;
};

}  // namespace graphtap::gpu
