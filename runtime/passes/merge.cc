// Common subexpressions: equal constants, and pure ops with equal attributes and inputs.

#include "runtime/passes/passes.h"

namespace graphtap {
namespace {

// Larger constants are weights, which are seldom equal.
constexpr size_t kMaxComparedBytes = 256;

// Returns a key that is equal for ops that give equal results, and empty for an op that must stay.
std::string Key(const Operation& op) {
  if (op.is_constant()) {
    const Tensor& value = op.constant;
    if (value.bytes().size() > kMaxComparedBytes) return "";
    // For strings and handles these are addresses, which are equal only if the values are.
    return absl::StrCat(DTypeName(value.dtype()), ShapeText(value.shape()),
                        absl::string_view(value.data(), value.bytes().size()));
  }
  if (!op.is_free() || !op.op_def->is_pure || op.flow != Flow::kNone || op.inputs.empty())
    return "";
  std::string key = absl::StrCat(" ", op.op);
  for (const auto [node, output] : op.inputs) absl::StrAppend(&key, " ", node, ":", output);
  return absl::StrCat(key, ";", AttrsKey(op.message->attr()));
}

}  // namespace

void MergeDuplicates(Body& body, const PassContext& context) {
  if (!context.IsOn(Pass::kMerge)) return;
  absl::flat_hash_map<std::string, int> first_by_key;
  for (const bool constants : {true, false}) {
    for (int id = 0; id < body.size(); ++id) {
      Operation& op = body[id];
      if (op.is_constant() != constants) continue;
      body.Refresh(op);
      std::string key = Key(op);
      if (key.empty()) continue;
      const int first = first_by_key.try_emplace(std::move(key), id).first->second;
      if (first == id) continue;
      for (int i = 0; i < std::ssize(op.outputs); ++i) body.Redirect({id, i}, {first, i});
      body[first].is_root |= op.is_root;
      op.is_root = false;
    }
  }
}

}  // namespace graphtap
