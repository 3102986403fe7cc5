// Quantization, and the ops on integers that ONNX Runtime's quantizer writes.

#include <cmath>

#include "runtime/kernels/onnx/narrow_types.h"
#include "runtime/onnx/ops/families.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

bool IsSingle(const Sym& x) { return !x || x.rank == 0 || x.KnownSizes() == Shape{1}; }

// Returns a scale or a zero point as floats, lined up with input 0.
Sym LinedUp(const SourceNode& node, size_t index) {
  if (!node.Optional(index)) return node.b.Const(Tensor::Scalar(0.0F));
  const Sym value = node[index].As(DType::kFloat);
  const int64_t axis = node.Int("axis", 1);
  if (IsSingle(node[index])) return value.Scalar();
  if (node.Int("block_size", 0) == 0) return node.Along(value, node[0], axis);
  return value.Gathered(node.b.Count(node[0].Dim(axis)) / node.b.Int(node.Int("block_size", 0)),
                        axis);
}

// Rounds, adds the zero point, and saturates. NaN becomes the lowest level, as in ONNX Runtime.
Sym ToLevels(const SourceNode& node, const Sym& scaled, const Sym& zero, const ValueType& type) {
  if (type.dtype == DType::kFloat) return RoundedTo(node, scaled + zero, type);
  const NarrowType* const narrow = FindNarrowType(type.narrow);
  const double count = std::ldexp(
      1, narrow != nullptr ? narrow->bits : static_cast<int>(8 * ElementBytes(type.dtype)));
  const double lowest = IsOneOf(kSignedTypes, type.dtype) ? -count / 2 : 0;
  const Sym level = scaled.To("Round") + zero;
  return Select(level.To("Greater", {level.Like(lowest)}), level, level.Like(lowest))
      .To("Minimum", {level.Like(lowest + count - 1)})
      .As(type.dtype)
      .Typed(type);
}

Sym QuantizeLinear(const SourceNode& node) {
  const ValueType type =
      node.Optional(2) ? node[2].type() : node.Type("output_dtype", {.dtype = DType::kUint8});
  return ToLevels(node, node[0].As(DType::kFloat) / LinedUp(node, 1), LinedUp(node, 2), type);
}

Sym DequantizeLinear(const SourceNode& node) {
  return ((node[0].As(DType::kFloat) - LinedUp(node, 2)) * LinedUp(node, 1))
      .As(node.Type("output_dtype", node[1].type()).dtype);
}

Syms DynamicQuantizeLinear(const SourceNode& node) {
  const Syms made = node.b.Ops("_DynamicQuantize", {node[0]});
  return {made[0].WithRank(node[0].rank), made[1].WithRank(0), made[2].WithRank(0)};
}

// A vector on the left of a product has a value for each row.
Sym AsColumn(const Sym& x) { return !IsSingle(x) && x.rank == 1 ? x.Expanded(1) : x; }

Sym Centred(const Sym& x, const Sym& zero, DType dtype) {
  return zero ? (x.As(dtype) - zero.As(dtype)).WithRank(x.rank) : x.As(dtype);
}

Sym IntegerProduct(const SourceNode& node, const Sym& x, const Sym& y, const Sym& x_zero,
                   const Sym& y_zero) {
  if (y.rank == 2 && IsSingle(x_zero))
    return x.To("_IntegerMatMul", {y, x_zero ? x_zero : x.Like(0), y_zero ? y_zero : y.Like(0)})
        .WithRank(x.rank);
  return node.Apply("MatMul", {Centred(x, AsColumn(x_zero), DType::kInt32),
                               Centred(y, y_zero, DType::kInt32)})[0];
}

// The convolution is of `dtype`, which must hold its sums.
Sym IntegerConvolution(const SourceNode& node, const Syms& operands, DType dtype) {
  const Sym& weights = operands[1];
  const Sym zero = IsSingle(operands[3]) ? operands[3] : node.Along(operands[3], weights, 0);
  return node.Forward("Conv", {Centred(operands[0], operands[2], dtype),
                               Centred(weights, zero, dtype).WithRank(weights.rank)})[0];
}

// Returns the real numbers of the levels in input `index`, whose scale and zero point follow it.
Sym Real(const SourceNode& node, size_t index) {
  return Centred(node[index], node.Optional(index + 2), DType::kFloat) *
         node[index + 1].As(DType::kFloat);
}

// Quantizes with the scale in input `index` and the zero point after it, or else as `like` is.
Sym Requantized(const SourceNode& node, const Sym& real, size_t index, const Sym& like) {
  const Sym zero = node.Optional(index + 1) ? node[index + 1] : like.Like(0);
  return ToLevels(node, real / node[index].As(DType::kFloat), zero.As(DType::kFloat), zero.type());
}

// ONNX Runtime multiplies the sums by one factor, and this rounds as that does.
Sym RequantizedSums(const SourceNode& node, const Sym& sums, const Sym& factor, const Sym& zero) {
  return ToLevels(node, sums.As(DType::kFloat) * factor, zero.As(DType::kFloat), zero.type());
}

Sym QLinearMatMul(const SourceNode& node) {
  const auto scale = [&](size_t index) { return node[index].As(DType::kFloat); };
  const Sym factor = AsColumn(node[1]).As(DType::kFloat) * scale(4) / scale(6);
  return RequantizedSums(node, IntegerProduct(node, node[0], node[3], node[2], node[5]), factor,
                         node[7]);
}

// Applies `op` to an input that may have its channels last.
Sym ChannelsFirst(const SourceNode& node, const Sym& x, const std::function<Sym(const Sym&)>& op) {
  if (node.Int("channels_last", 0) == 0) return op(x);
  return op(x.Transposed({0, 3, 1, 2})).Transposed({0, 2, 3, 1});
}

Sym QLinearConv(const SourceNode& node) {
  return ChannelsFirst(node, node[0], [&](const Sym& x) {
    Sym sums = IntegerConvolution(node, {x, node[3], node[2], node[5]}, DType::kFloat);
    if (node.Optional(8)) sums = sums + node.Along(node[8].As(DType::kFloat), sums, 1);
    return RequantizedSums(node, sums, node.Along(node[1] * node[4] / node[6], sums, 1), node[7]);
  });
}

Sym QGemm(const SourceNode& node) {
  const auto operand = [&](size_t index, const char* name) {
    return node.Int(name, 0) != 0 ? node[index].Transposed({1, 0}) : node[index].WithRank(2);
  };
  Sym sums = IntegerProduct(node, operand(0, "transA"), operand(3, "transB"), node[2], node[5]);
  if (node.Optional(6)) sums = sums + node[6];
  const Sym factor = node[1] * node[4] * node.Float("alpha", 1);
  return node.Optional(7) ? RequantizedSums(node, sums, factor / node[7], node[8])
                          : sums.As(DType::kFloat) * factor;
}

Sym ScaledSums(const Sym& sums, const Sym& scale, const Sym& bias) {
  const Sym product = sums.As(scale.dtype) * scale;
  return bias ? product + bias : product;
}

Sym DynamicQuantizeMatMul(const SourceNode& node) {
  const Syms x = DynamicQuantizeLinear(node);
  return ScaledSums(IntegerProduct(node, x[0], node[1], x[2], node.Optional(3)), x[1] * node[2],
                    node.Optional(4));
}

// ONNX Runtime also rounds the input and the state to bytes at each step. This keeps them whole.
Syms DynamicQuantizeLstm(const SourceNode& node) {
  Syms inputs = node.inputs;
  inputs.resize(8);
  for (const size_t k : {1, 2}) {
    const auto line_up = [&](const Sym& x) {
      return x.ReshapedTo({node[k].Dim(0), node.b.Int(1), node.b.Int(-1)});
    };
    inputs[k] =
        (Centred(node[k], line_up(node[7 + 2 * k]), DType::kFloat) * line_up(node[6 + 2 * k]))
            .Transposed({0, 2, 1});
  }
  return node.Forward("LSTM", inputs, {}, 3);
}

Sym MatMulNBits(const SourceNode& node) {
  if (node.Optional(4)) return node.Refuse("g_idx");
  constexpr int64_t kInt = 0;
  const Sym weights =
      node[1].To("_DequantizeBlocks",
                 {node[2].As(DType::kFloat), node.Optional(3) ? node[3] : node.b.Ints({})},
                 node.PassOn({{"K", kInt}, {"N", kInt}, {"bits", kInt}, {"block_size", kInt}}));
  const Sym product = node.Apply("MatMul", {node[0], weights.As(node[0].dtype).WithRank(2)})[0];
  return node.Optional(5) ? product + node[5] : product;
}

Sym QLinearConcat(const SourceNode& node) {
  Syms parts;
  for (size_t i = 2; i < node.inputs.size(); i += 3) parts.push_back(Real(node, i));
  return Requantized(node, node.b.Concat(parts, node.Required("axis").i()), 0, node[2]);
}

Sym QLinearSoftmax(const SourceNode& node) {
  SourceNode softmax = node;
  softmax.opset = node.Int("opset", 13);
  softmax.inputs = {Real(node, 0)};
  return Requantized(node, AllOps().Find("", "Softmax", kLastOpset)->translate(softmax)[0], 3,
                     node[0]);
}

}  // namespace

Sym RoundedTo(const SourceNode& node, const Sym& x, const ValueType& type) {
  return x
      .To("_RoundToNarrow", {},
          {{"type", type.narrow},
           {"saturate", node.Int("saturate", 1) != 0},
           {"round_mode", node.String("round_mode", "up")}})
      .As(type.dtype)
      .Typed(type);
}

void AddQuantizeOps(OpTable& table) {
  table.Add("ConvInteger", [](const SourceNode& node) {
    return IntegerConvolution(node, {node[0], node[1], node.Optional(2), node.Optional(3)},
                              DType::kDouble)
        .As(DType::kInt32);
  });
  table.Add("DequantizeLinear", DequantizeLinear);
  table.AddMany("DynamicQuantizeLinear", DynamicQuantizeLinear);
  table.Add("MatMulInteger", [](const SourceNode& node) {
    return IntegerProduct(node, node[0], node[1], node.Optional(2), node.Optional(3));
  });
  table.Add("QLinearConv", QLinearConv);
  table.Add("QLinearMatMul", QLinearMatMul);
  table.Add("QuantizeLinear", OpKind::kNeedsDType, QuantizeLinear);
}

void AddFusedQuantizeOps(OpTable& table) {
  table.Add("DequantizeLinear", DequantizeLinear);
  table.AddMany("DynamicQuantizeLSTM", DynamicQuantizeLstm);
  table.Add("DynamicQuantizeMatMul", DynamicQuantizeMatMul);
  table.Add("MatMulIntegerToFloat", [](const SourceNode& node) {
    return ScaledSums(IntegerProduct(node, node[0], node[1], node.Optional(4), node.Optional(5)),
                      node[2] * node[3], node.Optional(6));
  });
  table.Add("MatMulNBits", MatMulNBits);
  table.Add("NhwcMaxPool", [](const SourceNode& node) {
    return node.Forward("MaxPool", {node[0].Transposed({0, 3, 1, 2})})[0].Transposed({0, 2, 3, 1});
  });
  table.Add("QGemm", QGemm);
  for (const std::string op : {"Add", "Mul"}) {
    table.Add("QLinear" + op, [op](const SourceNode& node) {
      return Requantized(node, node.Apply(op, {Real(node, 0), Real(node, 3)})[0], 6, node[0]);
    });
  }
  for (const std::string op : {"AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid"}) {
    table.Add("QLinear" + op, [op](const SourceNode& node) {
      const auto apply = [&](const Sym& x) { return node.Forward(op, {x})[0]; };
      return Requantized(node, ChannelsFirst(node, Real(node, 0), apply), 3, node[0]);
    });
  }
  table.Add("QLinearConcat", QLinearConcat);
  table.Add("QLinearConv", QLinearConv);
  table.Add("QLinearSoftmax", QLinearSoftmax);
  table.Add("QLinearWhere", [](const SourceNode& node) {
    return Requantized(node, Select(node[0], Real(node, 1), Real(node, 4)), 7, node[1]);
  });
  table.Add("QuantizeLinear", OpKind::kNeedsDType, QuantizeLinear);
}

}  // namespace graphtap::onnx
