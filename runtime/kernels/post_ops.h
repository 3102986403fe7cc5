// The ops that are fused onto the end of a matrix product or a convolution.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/epilogue.h"

namespace graphtap {

// The end of the signature of an op that has a tail.
inline constexpr const char* kPostOpAttrs =
    ", fused_ops: strings?, num_args=0, epsilon=0.0001, leakyrelu_alpha=0.2";

// The name in `fused_ops` for a factor and a term for each channel, which are its two arguments.
inline constexpr const char* kScaleAndShift = "ScaleAndShift";

// The activation that `fused_ops` knows by that name, or none.
FloatMap::Kind ActivationNamed(absl::string_view name);

// A node's `fused_ops`, whose arguments are its inputs after the first two. They are Reshape,
// BiasAdd, Add, ScaleAndShift, FusedBatchNorm and activations. As many as the shapes allow go into
// the epilogue, and the rest are done afterwards, so that any broadcast gives what the separate ops
// would.
class PostOps {
 public:
  // Empty for a node with no `fused_ops`.
  static absl::StatusOr<PostOps> Create(const Node& node);

  struct Result {
    Tensor tensor;  // For the product to fill.
    Epilogue epilogue;
    size_t steps_done = 0;
  };

  // `shape` is the product's, with its columns or channels last. Only floats get an epilogue.
  absl::StatusOr<Result> Begin(const KernelContext& context, DType dtype, Shape shape) const;

  // Does the other steps, and sets the output.
  absl::Status Finish(KernelContext& context, Result result) const;

 private:
  enum class Kind : uint8_t { kReshape, kBias, kAdd, kScale, kBatchNorm, kActivation };
  struct Stage {
    Kind kind;
    int input;
    FloatMap activation;
  };

  absl::StatusOr<Tensor> Apply(const Stage& stage, const KernelContext& context,
                               Tensor value) const;

  std::vector<Stage> stages_;
  float epsilon_ = 0;
};

}  // namespace graphtap
