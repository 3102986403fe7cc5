#include "runtime/passes/passes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"

namespace graphtap {
namespace {

// In the order of the Pass enum.
constexpr std::array<absl::string_view, 17> kPassNames = {
    "inline",     "freeze",     "fold",      "layout",  "merge", "batch_norm",
    "gelu",       "layer_norm", "attention", "padding", "bias",  "residual",
    "activation", "int8",       "chain",     "guard",   "replay"};

}  // namespace

absl::StatusOr<std::set<Pass>> ParseDisabledPasses(absl::string_view text) {
  std::set<Pass> disabled;
  const std::string lower = absl::AsciiStrToLower(text);
  for (absl::string_view item : absl::StrSplit(lower, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    const size_t before = disabled.size();
    for (size_t i = 0; i < kPassNames.size(); ++i) {
      if (item == "off" || item == absl::StrCat("-", kPassNames[i]))
        disabled.insert(static_cast<Pass>(i));
    }
    if (item != "on" && disabled.size() == before) {
      return InvalidArgument("cannot use '", item, "': give on, off, or each once from -",
                             absl::StrJoin(kPassNames, ", -"));
    }
  }
  return disabled;
}

KernelOr PassContext::MakeKernel(const Body& body, const Operation& op,
                                 std::span<const Program* const> functions) const {
  std::vector<Tensor> constants;
  constants.reserve(op.inputs.size());
  for (const TensorId input : op.inputs) constants.push_back(body[input.node].constant);
  if (op.factory) return op.factory({op, options, resources, constants, functions});
  const absl::string_view name = registry.FindOp(op.op) != nullptr ? op.op : "PartitionedCall";
  // An op with no kernel for the session's device runs on the CPU.
  const KernelFactory* factory = registry.FindKernel(name, options.device);
  if (factory == nullptr) factory = registry.FindKernel(name, Device::kCpu);
  return (*factory)({op, options, resources, constants, functions});
}

void Simplify(Body& body, const PassContext& context) {
  for (const auto pass : {CancelCasts, FoldConstants, CancelTransposes, MergeDuplicates}) {
    pass(body, context);
    body.Sweep();
  }
}

void FuseOps(Body& body, const PassContext& context) {
  for (const auto pass : {FoldBatchNorms, RecognizeFormulas, FuseAttention, FusePadding,
                          FusePostOps, UseInt8, ChainConvolutions, ChainElementwiseOps}) {
    pass(body, context);
    body.Sweep();
  }
}

}  // namespace graphtap
