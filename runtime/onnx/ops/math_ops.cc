// Element-wise ops and reductions.

#include <cfloat>
#include <numbers>

#include <absl/strings/match.h>

#include "runtime/graph/hints.h"
#include "runtime/onnx/ops/families.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

// Before opset 7, `axis` says where in the first operand's axes those of the second begin.
Sym SecondOperand(const SourceNode& node) {
  if (node.opset >= 7 || node.Find("axis") == nullptr) return node[1];
  return node.StartingAt(node[1], node[0], node.Int("axis", 0));
}

Sym Binary(const std::string& op, const SourceNode& node) {
  return op == "Div" ? node[0] / SecondOperand(node) : node[0].To(op, {SecondOperand(node)});
}

Sym Fold(const std::string& op, const SourceNode& node) {
  Sym result = node[0];
  for (size_t i = 1; i < node.inputs.size(); ++i) result = result.To(op, {node[i]});
  return result;
}

Sym Power(const SourceNode& node) {
  const Sym base = node[0];
  const Sym exponent = SecondOperand(node);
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

Sym CastAs(const SourceNode& node, const ValueType& type) {
  if (type.narrow == 0) return Convert(node[0], type.dtype).Typed(type);
  return RoundedTo(node, Convert(node[0], DType::kFloat), type);
}

// A bound that is left out is the largest finite number, so an infinity is clipped to that.
Sym Clip(const SourceNode& node) {
  Sym x = node[0];
  const auto bound = [&](const char* name, size_t index, double sign) {
    if (node.Find(name) != nullptr) return x.Like(node.Float(name, 0));
    if (node.Optional(index) || !IsOneOf(Types<float, double>(), x.dtype))
      return node.Optional(index);
    return x.Like(sign * (x.dtype == DType::kFloat ? FLT_MAX : DBL_MAX));
  };
  const Sym low = bound("min", 1, -1);
  const Sym high = bound("max", 2, 1);
  if (low.Number() == 0 && high.Number() == 6 && x.dtype == DType::kFloat) return x.To("Relu6");
  if (low) x = x.To("Maximum", {low.Scalar()});
  return high ? x.To("Minimum", {high.Scalar()}) : x;
}

Sym IsInf(const SourceNode& node) {
  const Sym x = node[0];
  Sym result = x.To("IsInf");
  if (node.Int("detect_negative", 1) == 0)
    result = result.To("LogicalAnd", {x.To("Greater", {x.Like(0)})});
  if (node.Int("detect_positive", 1) == 0)
    result = result.To("LogicalAnd", {x.To("Less", {x.Like(0)})});
  return result;
}

Sym Gelu(const SourceNode& node) {
  const Sym x = node[0];
  const Sym share =
      node.String("approximate", "none") == "tanh"
          ? ((x.To("Pow", {x.Like(3)}) * 0.044715 + x) * std::sqrt(2 / std::numbers::pi)).To("Tanh")
          : (x / std::numbers::sqrt2).To("Erf");
  return x * 0.5 * (share + 1);
}

Sym HardSigmoid(const Sym& x, double alpha, double beta) {
  return (x * alpha + beta).Clamped(0, 1);
}

Sym Elu(const Sym& x, double alpha) {
  return alpha == 1 ? x.To("Elu") : Select(x.To("Less", {x.Like(0)}), x.To("Expm1") * alpha, x);
}

Sym Shrink(const SourceNode& node) {
  const Sym x = node[0].As(DType::kDouble);
  const Sym is_kept = x.To("Abs").To("Greater", {x.Like(node.Float("lambd", 0.5))});
  return Select(is_kept, x - x.To("Sign") * node.Float("bias", 0), x.Like(0)).As(node[0].dtype);
}

void AddActivations(OpTable& table) {
  table.Add("Celu", OpKind::kAccumulates, [](const SourceNode& node) {
    return (node[0] / node.Float("alpha", 1)).To("Elu") * node.Float("alpha", 1);
  });
  table.Add("Elu", [](const SourceNode& node) { return Elu(node[0], node.Float("alpha", 1)); });
  table.Add("Gelu", Gelu);
  table.Add("HardSigmoid", [](const SourceNode& node) {
    return HardSigmoid(node[0], node.Float("alpha", 0.2), node.Float("beta", 0.5));
  });
  table.Add("HardSwish",
            [](const SourceNode& node) { return node[0] * HardSigmoid(node[0], 1.0 / 6, 0.5); });
  table.Add("LeakyRelu", [](const SourceNode& node) {
    return node[0].To("LeakyRelu", {}, {{"alpha", node.Float("alpha", 0.01)}});
  });
  table.Add("Mish", OpKind::kAccumulates,
            [](const SourceNode& node) { return node[0] * node[0].To("Softplus").To("Tanh"); });
  table.Add("PRelu", [](const SourceNode& node) {
    // Before opset 7 there is a slope for each channel, and no broadcasting from the last axis.
    const Sym slope = node.opset < 7 ? node.StartingAt(node[1], node[0], 1) : node[1];
    return Select(node[0].To("Less", {node[0].Like(0)}), node[0] * slope, node[0]);
  });
  table.Add("Selu", OpKind::kAccumulates, [](const SourceNode& node) {
    return Elu(node[0], node.Float("alpha", 1.67326319)) * node.Float("gamma", 1.05070102);
  });
  table.Add("Shrink", Shrink);
  table.Add("Swish", [](const SourceNode& node) {
    const float alpha = node.Float("alpha", 1);
    return node[0] * (alpha == 1 ? node[0] : node[0] * alpha).To("Sigmoid");
  });
  table.Add("ThresholdedRelu", [](const SourceNode& node) {
    const Sym x = node[0];
    return Select(x.To("Greater", {x.Like(node.Float("alpha", 1))}), x, x.Like(0));
  });
}

// Calls `reduce` with a function that applies one of TensorFlow's reductions.
using Reducer = std::function<Sym(const std::string& op, const Sym& x, bool keeps_dims)>;

void AddReduction(OpTable& table, const std::string& name, OpKind kind,
                  const std::function<Sym(const Reducer&, const Sym& x, bool keeps)>& formula) {
  table.Add("Reduce" + name, kind, [formula](const SourceNode& node) {
    Sym axes = node.List("axes", 1);
    if (!axes) axes = node.b.Ints({});
    const int count = Length(axes);
    int rank = count >= 0 ? node[0].rank - count : -1;
    if (node.Int("noop_with_empty_axes", 0) == 0 && count <= 0) {
      axes = node.Plan("_AxesOrAll", node[0], {axes})[0];
      if (count == 0) rank = 0;
    }
    const Reducer reduce = [&](const std::string& op, const Sym& x, bool keeps_dims) {
      return x.To(op, {axes}, {{"keep_dims", keeps_dims}}).WithRank(keeps_dims ? x.rank : rank);
    };
    return formula(reduce, node[0], node.Int("keepdims", 1) != 0);
  });
}

// An integer's root or logarithm is taken as a double's.
Sym AsReal(const Sym& x) { return IsOneOf(kIntegerTypes, x.dtype) ? x.As(DType::kDouble) : x; }

void AddReductions(OpTable& table) {
  for (const std::string op : {"Sum", "Mean", "Prod", "Max", "Min"}) {
    const OpKind kind = op == "Mean" ? OpKind::kAccumulates : OpKind::kArithmetic;
    AddReduction(table, op, kind, [op](const Reducer& reduce, const Sym& x, bool keeps) {
      if (x.dtype != DType::kBool) return reduce(op, x, keeps);
      return reduce(op == "Max" ? "Any" : "All", x, keeps);
    });
  }
  AddReduction(table, "L1", OpKind::kAccumulates,
               [](const Reducer& reduce, const Sym& x, bool keeps) {
                 return reduce("Sum", x.To("Abs"), keeps);
               });
  AddReduction(table, "L2", OpKind::kAccumulates,
               [](const Reducer& reduce, const Sym& x, bool keeps) {
                 return reduce("Sum", AsReal(x).To("Square"), keeps).To("Sqrt").As(x.dtype);
               });
  AddReduction(table, "SumSquare", OpKind::kAccumulates,
               [](const Reducer& reduce, const Sym& x, bool keeps) {
                 return reduce("Sum", x.To("Square"), keeps);
               });
  AddReduction(table, "LogSum", OpKind::kAccumulates,
               [](const Reducer& reduce, const Sym& x, bool keeps) {
                 return reduce("Sum", AsReal(x), keeps).To("Log").As(x.dtype);
               });
  AddReduction(table, "LogSumExp", OpKind::kAccumulates,
               [](const Reducer& reduce, const Sym& given, bool keeps) {
                 const Sym x = AsReal(given);
                 const Sym most = reduce("Max", x, true);
                 const Sym shift = Select(most.To("IsFinite"), most, x.Like(0));
                 const Sym sum = reduce("Sum", (x - shift).To("Exp"), keeps);
                 return (sum.To("Log") + shift.Reshaped(sum.Sizes())).As(given.dtype);
               });
}

Sym FindExtreme(const std::string& op, const SourceNode& node) {
  const int64_t axis = node.Int("axis", 0);
  const bool takes_last = node.Int("select_last_index", 0) != 0;
  const Sym x = takes_last ? node[0].To("ReverseV2", {node.b.Ints({axis})}) : node[0];
  Sym index = x.To(op, {node.b.Int(axis)});
  if (takes_last) index = x.Dim(axis) - 1 - index;
  return node.Int("keepdims", 1) != 0
             ? index.To("ExpandDims", {node.b.Int(axis)}).WithRank(node[0].rank)
             : index.WithRank(node[0].rank - 1);
}

Sym Scan(const std::string& op, const SourceNode& node) {
  return node[0]
      .To(op, {node[1].Scalar()},
          {{"exclusive", node.Int("exclusive", 0) != 0}, {"reverse", node.Int("reverse", 0) != 0}})
      .WithRank(node[0].rank);
}

void AddOtherMath(OpTable& table) {
  table.Add("Abs", [](const SourceNode& node) {
    return IsOneOf(kUnsignedTypes, node[0].dtype) ? node[0] : node[0].To("Abs");
  });
  table.Add("Sign", [](const SourceNode& node) {
    const Sym x = node[0];
    return IsOneOf(kUnsignedTypes, x.dtype) ? x.To("Minimum", {x.Like(1)}) : x.To("Sign");
  });
  table.Add("BitShift", [](const SourceNode& node) {
    return Binary(node.Required("direction").s() == "LEFT" ? "LeftShift" : "RightShift", node);
  });
  table.Add("BitCast", OpKind::kNeedsDType, [](const SourceNode& node) {
    const ValueType type = node.Type("to", {});
    if (type.narrow != 0 || node[0].type().narrow != 0) return node.Refuse("a narrow type");
    return node[0].To("Bitcast", {}, {{"type", type.dtype}}).WithRank(node[0].rank);
  });
  table.Add({"Cast", 6}, OpKind::kNeedsDType,
            [](const SourceNode& node) { return CastAs(node, node.Type("to", {})); });
  table.Add("CastLike", OpKind::kNeedsDType,
            [](const SourceNode& node) { return CastAs(node, node[1].type()); });
  table.Add("Clip", Clip);
  table.Add("CumProd", OpKind::kAccumulates, std::bind_front(Scan, "Cumprod"));
  table.Add("CumSum", OpKind::kAccumulates, std::bind_front(Scan, "Cumsum"));
  table.Add("Exp", [](const SourceNode& node) {
    return node[0].To("Exp", {}, {{kKeepsSubnormalsHint, true}});
  });
  table.Add("IsInf", OpKind::kNeedsDType, IsInf);
  table.Add("IsNaN", OpKind::kNeedsDType,
            [](const SourceNode& node) { return node[0].To("IsNan"); });
  table.Add("Mean", OpKind::kAccumulates, [](const SourceNode& node) {
    return Fold("AddV2", node) / static_cast<double>(node.inputs.size());
  });
  table.Add("Mod", [](const SourceNode& node) {
    return Binary(node.Int("fmod", 0) != 0 ? "TruncateMod" : "FloorMod", node);
  });
  table.Add("Pow", Power);
  table.Add("Where", [](const SourceNode& node) { return Select(node[0], node[1], node[2]); });
}

}  // namespace

Sym Activated(const SourceNode& node, const std::string& name, const Sym& x,
              const std::function<std::optional<float>(int which)>& next) {
  const auto is = [&](const char* op) { return absl::EqualsIgnoreCase(name, op); };
  for (const char* const op : {"Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"}) {
    if (is(op)) return x.To(op);
  }
  for (const char* const op : {"Elu", "LeakyRelu", "ThresholdedRelu"}) {
    if (!is(op)) continue;
    const std::optional<float> alpha = next(0);
    return alpha ? node.Apply(op, {x}, {{"alpha", *alpha}})[0] : node.Apply(op, {x})[0];
  }
  const std::optional<float> alpha = next(0);
  const std::optional<float> beta = next(1);
  if (is("Affine")) return x * alpha.value_or(1) + beta.value_or(0);
  if (is("Clip")) return x.Clamped(alpha.value_or(-FLT_MAX), beta.value_or(FLT_MAX));
  if (is("HardSigmoid")) return HardSigmoid(x, alpha.value_or(0.2F), beta.value_or(0.5F));
  if (is("ScaledTanh")) return (x * beta.value_or(1)).To("Tanh") * alpha.value_or(1);
  if (is("ParametricSoftplus")) return (x * beta.value_or(1)).To("Softplus") * alpha.value_or(1);
  if (is("Selu")) return Elu(x, alpha.value_or(1.67326319F)) * beta.value_or(1.05070102F);
  return node.Refuse("the activation '" + name + "'");
}

void AddMathOps(OpTable& table) {
  using Pairs = std::initializer_list<std::pair<std::string, std::string>>;
  for (const std::string op :
       {"Acos",    "Acosh", "Asin",  "Asinh",    "Atan",     "Atanh",      "Ceil", "Cos",
        "Cosh",    "Erf",   "Floor", "Log",      "Neg",      "Reciprocal", "Relu", "Round",
        "Sigmoid", "Sin",   "Sinh",  "Softplus", "Softsign", "Sqrt",       "Tan",  "Tanh"}) {
    table.Add(op, [op](const SourceNode& node) { return node[0].To(op); });
  }
  for (const auto& [name, op] : Pairs{{"BitwiseNot", "Invert"}, {"Not", "LogicalNot"}})
    table.Add(name, [op = op](const SourceNode& node) { return node[0].To(op); });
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
  table.Add("Sum", OpKind::kAccumulates, std::bind_front(Fold, "AddV2"));
  table.Add("Max", std::bind_front(Fold, "Maximum"));
  table.Add("Min", std::bind_front(Fold, "Minimum"));
  for (const std::string op : {"ArgMax", "ArgMin"}) table.Add(op, std::bind_front(FindExtreme, op));
  AddActivations(table);
  AddReductions(table);
  AddOtherMath(table);
}

}  // namespace graphtap::onnx
