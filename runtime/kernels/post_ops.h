// Post-ops, as oneDNN calls them, are the ops that are fused onto the end of a matrix product or a
// convolution.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/epilogue.h"

namespace graphtap {

// The end of the signature of an op that has post-ops.
inline constexpr const char* kPostOpAttrs =
    ", fused_ops: strings?, num_args=0, epsilon=0.0001, leakyrelu_alpha=0.2";

// The name in `fused_ops` for a factor and a term for each channel, which are its two arguments.
inline constexpr const char* kScaleAndShift = "ScaleAndShift";

// These list the name and the op of each node that became one of the last `fused_ops`.
inline constexpr const char* kFusedNamesAttr = "_fused_names";
inline constexpr const char* kFusedKindsAttr = "_fused_kinds";

// Returns the activation that `fused_ops` knows by that name, or none.
FloatMap::Kind ActivationNamed(absl::string_view name);

// Runs a node's `fused_ops`, whose arguments are its inputs after the layer's. They are Reshape,
// BiasAdd, Add, ScaleAndShift, FusedBatchNorm and activations. As many as the shapes allow go into
// the epilogue, and the rest are done afterwards, so that any broadcast gives what the separate ops
// would.
class PostOps {
 public:
  // A node with no `fused_ops` gets no stages. The layer itself takes `own_inputs` inputs.
  static absl::StatusOr<PostOps> Create(const Node& node, int own_inputs = 2);

  struct Result {
    Tensor tensor;  // The product is to fill this.
    Epilogue epilogue;
    size_t steps_done = 0;
  };

  // Allocates the result, and puts what stages it can into the epilogue. `shape` is the product's,
  // with its columns or channels last. Only floats get an epilogue.
  absl::StatusOr<Result> Begin(const KernelContext& context, DType dtype, Shape shape) const;

  // Does the remaining stages, and sets the output.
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
