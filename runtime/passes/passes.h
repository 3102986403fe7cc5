// Rewrites that make a body faster. None of them touches or moves an op that has an effect, so
// prints and asserts keep their order.
#pragma once

#include <absl/functional/function_ref.h>

#include "graphtap/runtime/kernel.h"
#include "runtime/plan/body.h"

namespace graphtap {

struct PassContext {
  bool IsOn(Pass pass) const { return !options.disabled_passes.contains(pass); }

  KernelOr MakeKernel(const Body& body, const Operation& op,
                      std::span<const Program* const> functions = {}) const;

  const Registry& registry;
  const SessionOptions& options;
  Resources& resources;
  // This returns an empty tensor if the variable can change.
  absl::FunctionRef<Tensor(Variable&)> frozen_value;
  NumericsCheck check_numerics = NumericsCheck::kOff;
  bool is_for_file = false;  // The body is to become a GraphDef that TensorFlow can run.
};

// Simplify() runs the first four passes below, and FuseOps() the rest. Each pass checks its own
// switch, and takes a swept body. In FuseOps() an op keeps its index and its result, or is dropped.
void Simplify(Body& body, const PassContext& context);
void FuseOps(Body& body, const PassContext& context);

void CancelCasts(Body& body, const PassContext& context);
void FoldConstants(Body& body, const PassContext& context);
void CancelTransposes(Body& body, const PassContext& context);
void MergeDuplicates(Body& body, const PassContext& context);
void FoldBatchNorms(Body& body, const PassContext& context);
void RecognizeFormulas(Body& body, const PassContext& context);
void FuseAttention(Body& body, const PassContext& context);
void FusePadding(Body& body, const PassContext& context);
void FusePostOps(Body& body, const PassContext& context);
void UseInt8(Body& body, const PassContext& context);
void ChainConvolutions(Body& body, const PassContext& context);
void ChainElementwiseOps(Body& body, const PassContext& context);

}  // namespace graphtap
