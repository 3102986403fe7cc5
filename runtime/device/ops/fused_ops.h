#pragma once

#include "runtime/device/ops/launch.h"

namespace graphtap::gpu {

// Says what a product or a convolution can do to each result as it writes it.
struct Epilogue {
  Tensor bias;      // This has a value for each column or channel, or holds nothing.
  Tensor residual;  // This has a value for each result, or holds nothing.
  Formula activation;

  // Applies the epilogue in a separate pass, for a library that cannot. `out` has its channels
  // last.
  void ApplyTo(const Tensor& out) const;
};

// Runs a node's `fused_ops` on a device. kernels/post_ops.h says what they are.
class FusedOps {
 public:
  static bool Accepts(const Node& node);

  // A node with no `fused_ops` gets no stages.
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
