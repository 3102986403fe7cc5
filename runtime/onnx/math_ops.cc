// Element-wise ops and reductions.

#include <cfloat>
#include <numbers>

#include <absl/strings/str_cat.h>

#include "runtime/graph/hints.h"
#include "runtime/onnx/source_node.h"
#include "runtime/onnx/tensors.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

// Before opset 7, `axis` says where in the first operand's axes those of the second begin.
Sym SecondOperand(const Call& call) {
  if (call.opset >= 7 || call.Find("axis") == nullptr) return call[1];
  return call.StartingAt(call[1], call[0], call.Int("axis", 0));
}

Sym Binary(const std::string& op, const Call& call) {
  return op == "Div" ? call[0] / SecondOperand(call) : call[0].To(op, {SecondOperand(call)});
}

Sym Fold(const std::string& op, const Call& call) {
  Sym result = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i) result = result.To(op, {call[i]});
  return result;
}

Sym Power(const Call& call) {
  const Sym base = call[0];
  const Sym exponent = SecondOperand(call);
  if (exponent.rank == 0 && exponent.Number() == 2) return base.To("Square");
  const bool is_whole = IsOneOf(kIntegerTypes, base.dtype);
  const DType dtype =
      is_whole && !IsOneOf(kIntegerTypes, exponent.dtype) ? DType::kDouble : base.dtype;
  return base.As(dtype).To("Pow", {exponent.As(dtype)}).As(base.dtype);
}

Sym Convert(const Sym& x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (dtype == DType::kString)
    return x.To("AsString", {}, {{"shortest", IsOneOf(kFloatTypes, x.dtype)}});
  if (x.dtype != DType::kString) return x.As(dtype);
  const DType parsed = IsOneOf(kIntegerTypes, dtype) ? DType::kInt64 : DType::kDouble;
  return x.To("StringToNumber", {}, {{"out_type", parsed}}).As(dtype);
}

Sym Cast(const Call& call) {
  const absl::StatusOr<DType> dtype = ReadDType(call.Required("to").i());
  return dtype.ok() ? Convert(call[0], *dtype) : call.b.Fail(dtype.status());
}

// A bound that is left out is the largest finite number, so an infinity is clipped to that.
Sym Clip(const Call& call) {
  Sym x = call[0];
  const auto bound = [&](const char* name, size_t index, double sign) {
    if (call.Find(name) != nullptr) return x.Like(call.Float(name, 0));
    if (call.Optional(index) || !IsOneOf(Types<float, double>(), x.dtype))
      return call.Optional(index);
    return x.Like(sign * (x.dtype == DType::kFloat ? FLT_MAX : DBL_MAX));
  };
  const Sym low = bound("min", 1, -1);
  const Sym high = bound("max", 2, 1);
  if (low.Number() == 0 && high.Number() == 6 && x.dtype == DType::kFloat) return x.To("Relu6");
  if (low) x = x.To("Maximum", {low.Scalar()});
  return high ? x.To("Minimum", {high.Scalar()}) : x;
}

Sym IsInf(const Call& call) {
  const Sym x = call[0];
  Sym result = x.To("IsInf");
  if (call.Int("detect_negative", 1) == 0)
    result = result.To("LogicalAnd", {x.To("Greater", {x.Like(0)})});
  if (call.Int("detect_positive", 1) == 0)
    result = result.To("LogicalAnd", {x.To("Less", {x.Like(0)})});
  return result;
}

Sym Gelu(const Call& call) {
  const Sym x = call[0];
  const Sym share =
      call.String("approximate", "none") == "tanh"
          ? ((x.To("Pow", {x.Like(3)}) * 0.044715 + x) * std::sqrt(2 / std::numbers::pi)).To("Tanh")
          : (x / std::numbers::sqrt2).To("Erf");
  return x * 0.5 * (share + 1);
}

Sym HardSigmoid(const Sym& x, double alpha, double beta) {
  return (x * alpha + beta).To("Maximum", {x.Like(0)}).To("Minimum", {x.Like(1)});
}

Sym Elu(const Sym& x, double alpha) {
  return alpha == 1 ? x.To("Elu") : Select(x.To("Less", {x.Like(0)}), x.To("Expm1") * alpha, x);
}

Sym Shrink(const Call& call) {
  const Sym x = call[0].As(DType::kDouble);
  const Sym is_kept = x.To("Abs").To("Greater", {x.Like(call.Float("lambd", 0.5))});
  return Select(is_kept, x - x.To("Sign") * call.Float("bias", 0), x.Like(0)).As(call[0].dtype);
}

void AddActivations(OpTable& table) {
  table.Add("Celu", [](const Call& call) {
    return (call[0] / call.Float("alpha", 1)).To("Elu") * call.Float("alpha", 1);
  });
  table.Add("Elu", [](const Call& call) { return Elu(call[0], call.Float("alpha", 1)); });
  table.Add("Gelu", Gelu);
  table.Add("HardSigmoid", [](const Call& call) {
    return HardSigmoid(call[0], call.Float("alpha", 0.2), call.Float("beta", 0.5));
  });
  table.Add("HardSwish",
            [](const Call& call) { return call[0] * HardSigmoid(call[0], 1.0 / 6, 0.5); });
  table.Add("LeakyRelu", [](const Call& call) {
    return call[0].To("LeakyRelu", {}, {{"alpha", call.Float("alpha", 0.01)}});
  });
  table.Add("Mish", [](const Call& call) { return call[0] * call[0].To("Softplus").To("Tanh"); });
  table.Add("PRelu", [](const Call& call) {
    // Before opset 7 there is a slope for each channel, and no broadcasting from the last axis.
    const Sym slope = call.opset < 7 ? call.StartingAt(call[1], call[0], 1) : call[1];
    return Select(call[0].To("Less", {call[0].Like(0)}), call[0] * slope, call[0]);
  });
  table.Add("Selu", [](const Call& call) {
    return Elu(call[0], call.Float("alpha", 1.67326319)) * call.Float("gamma", 1.05070102);
  });
  table.Add("Shrink", Shrink);
  table.Add("ThresholdedRelu", [](const Call& call) {
    const Sym x = call[0];
    return Select(x.To("Greater", {x.Like(call.Float("alpha", 1))}), x, x.Like(0));
  });
}

// Calls `reduce` with a function that applies one of TensorFlow's reductions.
using Reducer = std::function<Sym(const std::string& op, const Sym& x, bool keeps_dims)>;

void AddReduction(OpTable& table, const std::string& name,
                  const std::function<Sym(const Reducer&, const Sym& x, bool keeps)>& formula) {
  table.Add("Reduce" + name, [formula](const Call& call) {
    Sym axes = call.List("axes", 1);
    if (!axes) axes = call.b.Ints({});
    const int count = Length(axes);
    int rank = count >= 0 ? call[0].rank - count : -1;
    if (call.Int("noop_with_empty_axes", 0) == 0 && count <= 0) {
      axes = call.Plan("_AxesOrAll", call[0], {axes})[0];
      if (count == 0) rank = 0;
    }
    const Reducer reduce = [&](const std::string& op, const Sym& x, bool keeps_dims) {
      return x.To(op, {axes}, {{"keep_dims", keeps_dims}}).WithRank(keeps_dims ? x.rank : rank);
    };
    return formula(reduce, call[0], call.Int("keepdims", 1) != 0);
  });
}

// An integer's root or logarithm is taken as a double's.
Sym AsReal(const Sym& x) { return IsOneOf(kIntegerTypes, x.dtype) ? x.As(DType::kDouble) : x; }

void AddReductions(OpTable& table) {
  for (const std::string op : {"Sum", "Mean", "Prod", "Max", "Min"}) {
    AddReduction(table, op, [op](const Reducer& reduce, const Sym& x, bool keeps) {
      if (x.dtype != DType::kBool) return reduce(op, x, keeps);
      return reduce(op == "Max" ? "Any" : "All", x, keeps);
    });
  }
  AddReduction(table, "L1", [](const Reducer& reduce, const Sym& x, bool keeps) {
    return reduce("Sum", x.To("Abs"), keeps);
  });
  AddReduction(table, "L2", [](const Reducer& reduce, const Sym& x, bool keeps) {
    return reduce("Sum", AsReal(x).To("Square"), keeps).To("Sqrt").As(x.dtype);
  });
  AddReduction(table, "SumSquare", [](const Reducer& reduce, const Sym& x, bool keeps) {
    return reduce("Sum", x.To("Square"), keeps);
  });
  AddReduction(table, "LogSum", [](const Reducer& reduce, const Sym& x, bool keeps) {
    return reduce("Sum", AsReal(x), keeps).To("Log").As(x.dtype);
  });
  AddReduction(table, "LogSumExp", [](const Reducer& reduce, const Sym& given, bool keeps) {
    const Sym x = AsReal(given);
    const Sym most = reduce("Max", x, true);
    const Sym shift = Select(most.To("IsFinite"), most, x.Like(0));
    const Sym sum = reduce("Sum", (x - shift).To("Exp"), keeps);
    return (sum.To("Log") + shift.Reshaped(sum.Sizes())).As(given.dtype);
  });
}

Sym FindExtreme(const std::string& op, const Call& call) {
  const int64_t axis = call.Int("axis", 0);
  const bool takes_last = call.Int("select_last_index", 0) != 0;
  const Sym x = takes_last ? call[0].To("ReverseV2", {call.b.Ints({axis})}) : call[0];
  Sym index = x.To(op, {call.b.Int(axis)});
  if (takes_last) index = x.Dim(axis) - 1 - index;
  return call.Int("keepdims", 1) != 0
             ? index.To("ExpandDims", {call.b.Int(axis)}).WithRank(call[0].rank)
             : index.WithRank(call[0].rank - 1);
}

// The scale and the zero point, lined up with the input.
Sym QuantizationInput(const Call& call, size_t index) {
  if (call.Int("block_size", 0) != 0) return call.Refuse("quantization in blocks");
  if (!call.Optional(index)) return call.b.Const(Tensor::Scalar(0.0F));
  const Sym value = call[index];
  const bool is_one = value.rank == 0 || value.KnownSizes() == Shape{1};
  return is_one ? value.Scalar() : call.Along(value, call[0], call.Int("axis", 1));
}

Sym QuantizeLinear(const Call& call) {
  const DType dtype = call.Optional(2)
                          ? call[2].dtype
                          : ReadDType(call.Int("output_dtype", 0)).value_or(DType::kUint8);
  const double count = std::ldexp(1, static_cast<int>(8 * ElementBytes(dtype)));
  const double lowest = IsOneOf(kSignedTypes, dtype) ? -count / 2 : 0;
  const Sym level =
      (call[0].As(DType::kFloat) / QuantizationInput(call, 1).As(DType::kFloat)).To("Round") +
      QuantizationInput(call, 2).As(DType::kFloat);
  // NaN becomes the lowest level, as in ONNX Runtime.
  return Select(level.To("Greater", {level.Like(lowest)}), level, level.Like(lowest))
      .To("Minimum", {level.Like(lowest + count - 1)})
      .As(dtype);
}

Sym DequantizeLinear(const Call& call) {
  const Sym level = call[0].As(DType::kFloat) - QuantizationInput(call, 2).As(DType::kFloat);
  return (level * QuantizationInput(call, 1).As(DType::kFloat))
      .As(ReadDType(call.Int("output_dtype", 0)).value_or(call[1].dtype));
}

}  // namespace

void AddMathOps(OpTable& table) {
  using Pairs = std::initializer_list<std::pair<std::string, std::string>>;
  for (const std::string op :
       {"Acos",    "Acosh", "Asin",  "Asinh",    "Atan",     "Atanh",      "Ceil", "Cos",
        "Cosh",    "Erf",   "Floor", "Log",      "Neg",      "Reciprocal", "Relu", "Round",
        "Sigmoid", "Sin",   "Sinh",  "Softplus", "Softsign", "Sqrt",       "Tan",  "Tanh"}) {
    table.Add(op, [op](const Call& call) { return call[0].To(op); });
  }
  for (const auto& [name, op] :
       Pairs{{"BitwiseNot", "Invert"}, {"IsNaN", "IsNan"}, {"Not", "LogicalNot"}})
    table.Add(name, [op = op](const Call& call) { return call[0].To(op); });
  for (const std::string op :
       {"BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Equal", "Greater", "Less", "Mul", "Sub"})
    table.Add(op, std::bind_front(Binary, op));
  for (const auto& [name, op] : Pairs{{"Add", "AddV2"},
                                      {"And", "LogicalAnd"},
                                      {"Or", "LogicalOr"},
                                      {"Xor", "NotEqual"},
                                      {"GreaterOrEqual", "GreaterEqual"},
                                      {"LessOrEqual", "LessEqual"}}) {
    table.Add(name, std::bind_front(Binary, op));
  }
  for (const auto& [name, op] : Pairs{{"Sum", "AddV2"}, {"Max", "Maximum"}, {"Min", "Minimum"}})
    table.Add(name, std::bind_front(Fold, op));
  for (const std::string op : {"ArgMax", "ArgMin"}) table.Add(op, std::bind_front(FindExtreme, op));
  table.Add("Abs", [](const Call& call) {
    return IsOneOf(kUnsignedTypes, call[0].dtype) ? call[0] : call[0].To("Abs");
  });
  table.Add("Sign", [](const Call& call) {
    const Sym x = call[0];
    return IsOneOf(kUnsignedTypes, x.dtype) ? x.To("Minimum", {x.Like(1)}) : x.To("Sign");
  });
  table.Add("BitShift", [](const Call& call) {
    return Binary(call.Required("direction").s() == "LEFT" ? "LeftShift" : "RightShift", call);
  });
  table.Add("Cast", Cast);
  table.Add("CastLike", [](const Call& call) { return Convert(call[0], call[1].dtype); });
  table.Add("Clip", Clip);
  table.Add("CumSum", [](const Call& call) {
    return call[0].To(
        "Cumsum", {call[1].Scalar()},
        {{"exclusive", call.Int("exclusive", 0) != 0}, {"reverse", call.Int("reverse", 0) != 0}});
  });
  table.Add("DequantizeLinear", DequantizeLinear);
  table.Add("Exp",
            [](const Call& call) { return call[0].To("Exp", {}, {{kKeepsSubnormalsHint, true}}); });
  table.Add("IsInf", IsInf);
  table.Add("Mean", [](const Call& call) {
    return Fold("AddV2", call) / static_cast<double>(call.inputs.size());
  });
  table.Add("Mod", [](const Call& call) {
    return Binary(call.Int("fmod", 0) != 0 ? "TruncateMod" : "FloorMod", call);
  });
  table.Add("Pow", Power);
  table.Add("QuantizeLinear", QuantizeLinear);
  table.Add("Where", [](const Call& call) { return Select(call[0], call[1], call[2]); });
  AddActivations(table);
  AddReductions(table);
}

}  // namespace graphtap::onnx
