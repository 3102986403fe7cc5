#include "runtime/onnx/precision.h"

#include "runtime/graph/hints.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

using OpSet = absl::flat_hash_set<absl::string_view>;

// clang-format off
// Returns whether an ONNX op's result depends on the dtype that it is given, or on no value of it.
bool NeedsExactDType(absl::string_view op) {
  static const OpSet kOps = {
      "Cast", "CastLike", "EyeLike", "Identity", "IsInf", "IsNaN", "OneHot", "Shape", "Size"};
  return kOps.contains(op);
}

bool OnlyMovesElements(absl::string_view op) {
  static const OpSet kOps = {
      "Compress", "Concat", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather",
      "GatherElements", "GatherND", "Pad", "Reshape", "ReverseSequence", "Slice", "SpaceToDepth",
      "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze"};
  return kOps.contains(op);
}

// Returns whether an ONNX op's inner values would overflow or lose their digits in short floats.
bool Accumulates(absl::string_view op, const SourceNode& node) {
  static const OpSet kOps = {
      "AveragePool", "Celu", "CumSum", "Einsum", "GlobalAveragePool", "GRU", "LpNormalization",
      "LSTM", "Mean", "Mish", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp",
      "ReduceMean", "ReduceSumSquare", "RNN", "Selu", "Sum"};
  return kOps.contains(op) || node.Find("reduction") != nullptr ||
         (op == "Gemm" && (node.Float("alpha", 1) != 1 || node.Float("beta", 1) != 1));
}
// clang-format on

bool IsShortFloat(const Sym& x) { return IsOneOf(Types<Half, Bfloat16>(), x.dtype); }

bool IsDoneInFloats(absl::string_view op, const SourceNode& node, Device device) {
  if (device != Device::kCpu) return Accumulates(op, node);
  if (!OnlyMovesElements(op)) return !NeedsExactDType(op);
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

Syms TranslateWidened(const std::string& op, const OpTable::Translator& translate, SourceNode node,
                      Device device) {
  const Sym data = node.Optional(op == "Where" ? 1 : 0);
  if (!IsShortFloat(data) || !IsDoneInFloats(op, node, device)) return translate(node);
  for (Sym& input : node.inputs) {
    if (IsShortFloat(input)) input = AddCast(input, DType::kFloat);
  }
  Syms outputs = translate(node);
  // A layer norm's other outputs are floats whatever its input is.
  const size_t count = std::min(outputs.size(), op == "LayerNormalization" ? 1 : node.output_count);
  for (Sym& output : std::span(outputs).first(count)) {
    if (output.dtype != DType::kFloat) continue;
    output = AddCast(output, data.dtype);
    output.is_narrowed = !OnlyMovesElements(op);
  }
  return outputs;
}

}  // namespace graphtap::onnx
