#include "runtime/onnx/precision.h"

#include "runtime/graph/hints.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

// Besides the ops that always do, a scatter that reduces and a Gemm that scales accumulate.
bool Accumulates(absl::string_view op, OpKind kind, const SourceNode& node) {
  return kind == OpKind::kAccumulates || node.Find("reduction") != nullptr ||
         (op == "Gemm" && (node.Float("alpha", 1) != 1 || node.Float("beta", 1) != 1));
}

bool IsShortFloat(const Sym& x) { return IsOneOf(Types<Half, Bfloat16>(), x.dtype); }

bool IsDoneInFloats(absl::string_view op, OpKind kind, const SourceNode& node, Device device) {
  if (device != Device::kCpu) return Accumulates(op, kind, node);
  if (kind != OpKind::kMovesElements) return kind != OpKind::kNeedsDType;
  // ONNX Runtime keeps floats through one such op that follows arithmetic, but not through two.
  const auto is_moved = [](const Sym& x) {
    return IsShortFloat(x) && !x.is_narrowed && x.origin == nullptr;
  };
  return std::ranges::any_of(node.inputs, &Sym::is_narrowed) &&
         std::ranges::none_of(node.inputs, is_moved);
}

Sym AddCast(const Sym& x, DType dtype) {
  Sym cast = x.To("Cast", {}, {{"DstT", dtype}, {kInsertedCastHint, true}});
  cast.origin = x.origin;
  return cast;
}

}  // namespace

Syms TranslateWidened(const std::string& op, const OpTable::Entry& entry, SourceNode node,
                      Device device) {
  const Sym data = node.Optional(op == "Where" ? 1 : 0);
  if (!IsShortFloat(data) || !IsDoneInFloats(op, entry.kind, node, device))
    return entry.translate(node);
  for (Sym& input : node.inputs) {
    if (IsShortFloat(input)) input = AddCast(input, DType::kFloat);
  }
  Syms outputs = entry.translate(node);
  // A layer norm's mean and deviation are floats whatever its input is.
  const bool is_norm = op.ends_with("LayerNormalization") && !op.starts_with("Embed");
  for (size_t k = 0; k < std::min(outputs.size(), node.output_count); ++k) {
    Sym& output = outputs[k];
    if (output.dtype != DType::kFloat || (is_norm && (k == 1 || k == 2))) continue;
    output = AddCast(output, data.dtype);
    output.is_narrowed = entry.kind != OpKind::kMovesElements;
  }
  return outputs;
}

}  // namespace graphtap::onnx
