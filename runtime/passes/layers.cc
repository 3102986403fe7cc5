#include "runtime/passes/layers.h"

#include <absl/strings/match.h>

namespace graphtap {

bool HasChannelsLast(const Operation& op) {
  return !op.op_def->attrs.contains("data_format") ||
         absl::EndsWith(op.Get<std::string>("data_format"), "HWC");
}

bool IsWorthFusing(DType dtype, Device device) {
  return dtype == DType::kFloat || (dtype == DType::kHalf && device == Device::kGpu);
}

absl::string_view FusedFormOf(const Operation& op, Device device) {
  // An op that a pass has given a kernel of its own no longer does what its OpDef says.
  if (!op.is_free() || op.factory || op.op_def == nullptr || op.op_def->fused_op.empty()) return "";
  if (!IsWorthFusing(op.outputs[0].dtype, device) || !HasChannelsLast(op)) return "";
  return op.op_def->fused_op;
}

bool IsReadOnlyBy(const Operation& op, int reader) {
  return op.is_free() && !op.is_root && op.readers.size() == 1 && op.readers[0] == reader;
}

bool IsSum(const Operation& op) {
  return op.op == "Add" || op.op == "AddV2" || (op.op == "BiasAdd" && HasChannelsLast(op));
}

}  // namespace graphtap
