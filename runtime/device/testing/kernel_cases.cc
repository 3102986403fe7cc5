#include "runtime/device/testing/kernel_cases.h"

#include <random>

#include "runtime/graph/hints.h"
#include "runtime/kernels/cast.h"
#include "runtime/tensor/copy.h"

namespace graphtap::gpu {
namespace {

using Cases = std::vector<KernelCase>;
using Attrs = std::map<std::string, AttrValue>;
using List = std::vector<int64_t>;
using Names = std::vector<std::string>;

// Returns random values, which differ in each call.
Tensor Any(const Shape& shape, float low = -2, float high = 2) {
  static std::mt19937 random(2015);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  Tensor tensor = Tensor::Allocate(DType::kFloat, shape).value();
  for (float& x : tensor.mutable_values<float>())
    x = std::uniform_real_distribution(low, high)(random);
  return tensor;
}
Tensor Positive(const Shape& shape) { return Any(shape, 0.25, 1); }
Tensor Flags(const Shape& shape) {
  return CastTo(CastTo(Any(shape), DType::kInt32).value(), DType::kBool).value();
}
Tensor Vector(std::initializer_list<int32_t> values) {
  return Tensor::Of<int32_t>({std::ssize(values)}, values);
}
Tensor One(int32_t value) { return Tensor::Scalar(value); }
Tensor Edges() {
  return Tensor::Of<float>({11}, {NAN, INFINITY, -INFINITY, 0, -0.0F, 0.5, 1.5, -2.5, 7, -30, 30});
}

void AddElementwise(Cases& cases) {
  for (const char* const op :
       {"Abs",   "Ceil",   "Cos",      "Elu",        "Erf",   "Erfc",      "Exp",
        "Expm1", "Floor",  "IsFinite", "IsInf",      "IsNan", "LeakyRelu", "Log",
        "Log1p", "Neg",    "OnesLike", "Reciprocal", "Relu",  "Relu6",     "Round",
        "Rsqrt", "Selu",   "Sigmoid",  "Sign",       "Sin",   "Softplus",  "Softsign",
        "Sqrt",  "Square", "Tanh",     "ZerosLike"}) {
    cases.push_back({op, {Any({3, 70})}});
    cases.push_back({op, {Edges()}});
  }
  for (const char* const op : {"_GeluApproximate", "_GeluExact", "_Swish"}) {
    cases.push_back({op, {Any({300}, -6, 6)}});
  }
  for (const char* const op :
       {"Add", "AddV2", "Div", "DivNoNan", "Equal", "Greater", "GreaterEqual", "Less", "LessEqual",
        "Maximum", "Minimum", "Mul", "NotEqual", "Pow", "RealDiv", "SquaredDifference", "Sub"}) {
    cases.push_back({op, {Any({2, 1, 70}), Any({3, 1})}});
    cases.push_back({op, {Edges(), Edges().Reshaped({11, 1})}});
  }
  for (const char* const op :
       {"EluGrad", "Relu6Grad", "ReluGrad", "RsqrtGrad", "SigmoidGrad", "SqrtGrad", "TanhGrad"}) {
    cases.push_back({op, {Any({3, 70}), Any({3, 70})}});
    const Tensor rows = Broadcasted(Edges(), {11, 11}).value();
    cases.push_back({op, {rows, Transposed(rows, {1, 0}).value()}});
  }
  // More axes than a command has room for.
  cases.push_back({"Sub", {Any({2, 1, 2, 1, 2, 1, 2, 1, 2, 1}), Any({2, 1, 2, 1, 2, 1, 2, 1, 3})}});
  cases.push_back({"LeakyReluGrad", {Any({40}), Any({40})}, {{"alpha", 0.3F}}});
  cases.push_back({"LogicalNot", {Flags({40})}});
  cases.push_back({"LogicalAnd", {Flags({5, 8}), Flags({8})}});
  cases.push_back({"LogicalOr", {Flags({5, 8}), Flags({8})}});
  cases.push_back({"Select", {Flags({6}), Any({6, 3}), Any({6, 3})}});
  cases.push_back({"Select", {Flags({6, 3}), Any({6, 3}), Any({6, 3})}});
  cases.push_back({"SelectV2", {Flags({6, 1}), Any({3}), Any({2, 1, 1})}});
  cases.push_back({"ClipByValue", {Any({40}), Tensor::Scalar(-1.0F), Positive({40})}});
  cases.push_back({"AddN", {Any({4, 5}), Any({4, 5}), Any({4, 5})}});
  cases.push_back({"BiasAdd", {Any({2, 4, 5}), Any({5})}});
  cases.push_back({"Cast", {Edges()}, {{"DstT", DType::kBool}}});
  cases.push_back({"Cast", {Edges()}, {{"DstT", DType::kHalf}}});
  cases.push_back({"Cast", {Flags({9})}, {{"DstT", DType::kFloat}}});
  cases.push_back({"FusedBatchNormV3",
                   {Any({2, 3, 4, 5}), Any({5}), Any({5}), Any({5}), Positive({5})},
                   {{"is_training", false}}});
}

void AddArrays(Cases& cases) {
  const Tensor x = Any({4, 5, 6});
  const Tensor margins = Tensor::Of<int32_t>({3, 2}, {0, 1, 2, 0, 3, 1});
  const Cases more = {
      {"BroadcastTo", {Any({5, 1}), Vector({2, 5, 3})}},
      {"Concat", {One(0), x, Any({1, 5, 6})}},
      {"ConcatV2", {x, Any({4, 0, 6}), Any({4, 2, 6}), One(-2)}},
      {"Fill", {Vector({3, 50}), Any({})}},
      {"GatherV2", {x, Tensor::Of<int32_t>({2, 2}, {4, 0, 4, 1}), One(1)}},
      {"GatherV2", {x, Tensor::Scalar<int64_t>(3), One(0)}},
      {"ResourceGather", {x, Vector({3, 1, 1})}, {}, 1},
      {"MirrorPad", {x, margins}, {{"mode", std::string("REFLECT")}}},
      {"Pack", {x, Any({4, 5, 6})}, {{"axis", int64_t{2}}}},
      {"Pad", {x, margins}},
      {"PadV2", {x, margins, Any({})}},
      {"ReverseV2", {x, Vector({0, 2})}},
      {"Slice", {x, Vector({1, 0, 2}), Vector({2, -1, 3})}},
      {"Split", {One(2), x}, {{"num_split", int64_t{3}}}},
      {"SplitV", {x, Vector({1, -1}), One(1)}, {{"num_split", int64_t{2}}}},
      {"StridedSlice", {x, Vector({3, 1, 0}), Vector({0, 5, 6}), Vector({-2, 1, 4})}},
      {"StridedSliceGrad",
       {Vector({4, 5}), Vector({3, 1}), Vector({0, 5}), Vector({-2, 2}), Any({2, 2})}},
      {"Tile", {x, Vector({2, 1, 3})}},
      {"Transpose", {x, Vector({2, 0, 1})}},
      {"Transpose", {Flags({7, 9}), Vector({1, 0})}},
      {"Unpack", {x}, {{"num", int64_t{5}}, {"axis", int64_t{1}}}},
  };
  cases.insert(cases.end(), more.begin(), more.end());
}

void AddRows(Cases& cases) {
  for (const char* const op : {"Max", "Mean", "Min", "Sum"}) {
    cases.push_back({op, {Any({3, 2100}), One(-1)}});  // Warps, in two passes.
    cases.push_back({op, {Any({2, 70, 33}), One(1)}, {{"keep_dims", true}}});  // Threads, in two.
    cases.push_back({op, {Any({45, 3}), One(0)}});
    cases.push_back({op, {Any({3, 4, 5, 6}), Vector({3, 0})}});
    cases.push_back({op, {Any({3, 4}), Vector({})}});
    cases.push_back({op, {Edges(), One(0)}});
  }
  cases.push_back({"Mean", {Any({1100, 1000}, 0, 1), Vector({0, 1})}});  // Three passes.
  cases.push_back({"Prod", {Any({3, 40}, 0.9, 1.1), One(1)}});
  cases.push_back({"All", {Flags({40, 2}), One(1)}});
  cases.push_back({"Any", {Flags({40, 2}), One(1)}});
  cases.push_back({"BiasAddGrad", {Any({3, 4, 5})}});
  cases.push_back({"L2Loss", {Any({30, 50})}});
  for (const int64_t columns : {1, 10, 77}) {
    const Tensor x = Any({5, columns}, -8, 8);
    cases.push_back({"Softmax", {x}});
    cases.push_back({"LogSoftmax", {x}});
    cases.push_back({"SoftmaxCrossEntropyWithLogits", {x, Positive({5, columns})}});
    const auto last = static_cast<int32_t>(columns - 1);
    cases.push_back(
        {"SparseSoftmaxCrossEntropyWithLogits", {x, Vector({0, last, last / 2, 0, last})}});
    cases.push_back(
        {"_LayerNorm", {x, One(-1), Any({columns}), Any({1, columns})}, {{"epsilon", 1e-3F}}});
  }
}

void AddProducts(Cases& cases) {
  for (const auto& [m, k, n] :
       {std::array<int64_t, 3>{5, 7, 3}, {1, 64, 32}, {9, 1, 4}, {6, 8, 1}, {1, 1, 1}}) {
    for (const bool a : {false, true}) {
      for (const bool b : {false, true}) {
        cases.push_back({"MatMul",
                         {Any(a ? Shape{k, m} : Shape{m, k}), Any(b ? Shape{n, k} : Shape{k, n})},
                         {{"transpose_a", a}, {"transpose_b", b}}});
      }
    }
    for (const char* const activation :
         {"Relu", "Relu6", "GeluApproximate", "GeluExact", "LeakyRelu"}) {
      cases.push_back({"_FusedMatMul",
                       {Any({m, k}), Any({k, n}), Any({n}), Any({m, n})},
                       {{"fused_ops", Names{"BiasAdd", "Add", activation}}}});
    }
  }
  const auto einsum = [&](const char* equation, const Shape& a, const Shape& b) {
    cases.push_back({"Einsum", {Any(a), Any(b)}, {{"equation", std::string(equation)}}});
  };
  for (const int64_t batch : {1, 2}) {
    einsum("BTNH,BSNH->BNTS", {batch, 5, 3, 8}, {batch, 6, 3, 8});
    einsum("BNTS,BSNH->BTNH", {batch, 3, 5, 6}, {batch, 6, 3, 8});
    einsum("abc,cde->abde", {batch, 3, 4}, {4, 5, 2});
    einsum("ab,ab->b", {batch, 7}, {batch, 7});
    einsum("a,b->ba", {batch}, {3});
    einsum("cab,dbc->da", {3, batch, 4}, {5, 4, 3});
  }
  const Cases more = {
      {"BatchMatMulV2", {Any({2, 3, 4, 5}), Any({2, 3, 5, 7})}},
      {"BatchMatMulV2", {Any({2, 1, 5, 4}), Any({3, 7, 5})}, {{"adj_x", true}, {"adj_y", true}}},
      {"BatchMatMulV2", {Any({66000, 1, 3}), Any({66000, 3, 2})}},  // Too many for one call.
      {"BatchMatMulV2", {Any({4, 5}), Any({3, 5, 7})}},
      {"BatchMatMulV2", {Any({3, 5, 4}), Any({5, 7})}, {{"adj_x", true}}},
      {"_FusedBatchMatMul",
       {Any({2, 4, 5}), Any({5, 6}), Vector({2, 4, 3, 2}), Any({3, 2})},
       {{"fused_ops", Names{"Reshape", "Add", "Tanh"}}}},
      {"_FusedBatchMatMul",
       {Any({2, 4, 5}), Any({2, 5, 6}), Any({6})},
       {{"fused_ops", Names{"Add", "Relu"}}}},
      {"_FusedMatMul",
       {Any({4, 5}), Any({5, 6}), Any({3, 4, 1}), Vector({-1})},
       {{"fused_ops", Names{"Add", "Reshape", "Elu"}}}},
  };
  cases.insert(cases.end(), more.begin(), more.end());
}

void AddWindows(Cases& cases) {
  const Tensor image = Any({2, 8, 9, 4});
  for (const char* const padding : {"SAME", "VALID"}) {
    for (const int64_t stride : {1, 2}) {
      Attrs attrs = {{"padding", std::string(padding)}, {"strides", List{1, stride, stride, 1}}};
      const auto with = [&](const char* name, const AttrValue& value) {
        Attrs more = attrs;
        more[name] = value;
        return more;
      };
      for (const Shape& filter :
           {Shape{3, 3, 4, 8}, {2, 5, 4, 3}, {1, 1, 4, 6}, {3, 3, 2, 6}, {1, 1, 2, 4}}) {
        cases.push_back({"Conv2D", {image, Any(filter)}, attrs});
        cases.push_back({"_FusedConv2D",
                         {image, Any(filter), Any({1, 1, 1, filter[3]})},
                         with("fused_ops", Names{"Add", "Relu"})});
      }
      cases.push_back({"Conv2D", {image, Any({3, 2, 4, 5})}, with("dilations", List{1, 2, 3, 1})});
      // Small and deep.
      cases.push_back({"_FusedConv2D",
                       {Any({2, 6, 5, 128}), Any({3, 3, 128, 4}, -0.1, 0.1), Any({4})},
                       with("fused_ops", Names{"BiasAdd", "Relu"})});
      cases.push_back({"Conv2D",
                       {Any({1, 7, 6, 171}), Any({3, 2, 171, 3}, -0.1, 0.1)},
                       with("dilations", List{1, 2, 3, 1})});
      cases.push_back({"DepthwiseConv2dNative",
                       {image, Any({3, 2, 4, 2})},
                       with("dilations", List{1, 2, 1, 1})});
      cases.push_back({"_FusedDepthwiseConv2dNative",
                       {image, Any({3, 3, 4, 1}), Any({4})},
                       with("fused_ops", Names{"BiasAdd", "Relu6"})});
      for (const char* const op : {"AvgPool", "MaxPool"}) {
        cases.push_back({op, {image}, with("ksize", List{1, 3, 3, 1})});
        cases.push_back({op, {image}, with("ksize", List{1, 2, 4, 1})});
      }
    }
  }
  const Attrs residual = {{"padding", std::string("EXPLICIT")},
                          {"explicit_paddings", List{0, 0, 2, 0, 1, 1, 0, 0}},
                          {"strides", List{1, 1, 1, 1}},
                          {"fused_ops", Names{"BiasAdd", "Add", "Relu"}}};
  cases.push_back(
      {"_FusedConv2D", {image, Any({3, 3, 4, 4}), Any({4}), Any(image.shape())}, residual});
  cases.push_back({"_FusedDepthwiseConv2dNative",
                   {image, Any({3, 3, 4, 1}), Any({4}), Any(image.shape())},
                   residual});
}

// The libraries would use TF32 for these if they were let, and its 11 bits would show.
void AddFullPrecision(Cases& cases) {
  const Tensor image = Any({1, 18, 18, 64}, -0.5, 0.5);
  const Tensor filter = Any({3, 3, 64, 64}, -1, 1);
  cases.push_back({"Conv2D",
                   {image, filter},
                   {{"padding", std::string("SAME")}, {"strides", List{1, 1, 1, 1}}}});
  cases.push_back({"MatMul", {image.Reshaped({324, 64}), filter.Reshaped({64, 576})}});
}

void AddPoolingRules(Cases& cases) {
  for (const char* const hint : {kKeepsNanHint, kPadsWithZerosHint}) {
    cases.push_back({"MaxPool",
                     {Any({2, 5, 6, 3}, -2, 0.5)},
                     {{"padding", std::string("EXPLICIT")},
                      {"explicit_paddings", List{0, 0, 2, 0, 1, 1, 0, 0}},
                      {"strides", List{1, 1, 1, 1}},
                      {"ksize", List{1, 3, 2, 1}},
                      {hint, true}}});
  }
}

// Shapes that the libraries may refuse.
void AddLongAxes(Cases& cases) {
  const Tensor images = Any({65536, 2, 2, 1});
  Attrs attrs = {{"padding", std::string("VALID")}, {"strides", List{1, 1, 1, 1}}};
  cases.push_back({"Conv2D", {images, Any({2, 2, 1, 2})}, attrs});
  attrs["ksize"] = List{1, 2, 2, 1};
  cases.push_back({"AvgPool", {images}, attrs});
  cases.push_back({"MaxPool", {images}, attrs});
  cases.push_back(
      {"_FusedMatMul",
       {Any({65536, 2}), Any({3, 2}), Any({3}), Any({65536, 3})},
       {{"transpose_b", true}, {"fused_ops", Names{"BiasAdd", "Add", "GeluApproximate"}}}});
}

void AddState(Cases& cases) {
  const auto each = [] { return Positive({3, 50}); };
  const auto number = [] { return Any({}, 0.3, 0.9); };
  cases.push_back({"ReadVariableOp", {each()}, {}, 1});
  for (const char* const op : {"Assign", "AssignAdd", "AssignSub"}) {
    cases.push_back({op, {each(), each()}, {}, 1});
    cases.push_back({op + std::string("VariableOp"), {each(), each()}, {}, 1});
  }
  for (const std::string apply : {"Apply", "ResourceApply"}) {
    cases.push_back({apply + "GradientDescent", {each(), number(), each()}, {}, 1});
    cases.push_back({apply + "RMSProp",
                     {each(), each(), each(), number(), number(), number(), number(), each()},
                     {},
                     3});
    for (const bool option : {false, true}) {
      const Attrs nesterov = {{"use_nesterov", option}};
      const Attrs slots = {{"update_slots", option}};
      const std::vector<Tensor> momentum = {each(), each(), number(), each(), number()};
      cases.push_back({apply + "Momentum", momentum, nesterov, 2});
      if (apply != "Apply") cases.push_back({apply + "KerasMomentum", momentum, nesterov, 2});
      cases.push_back({apply + "Adam",
                       {each(), each(), each(), number(), number(), number(), number(), number(),
                        number(), each()},
                       nesterov,
                       3});
      cases.push_back({apply + "Adagrad", {each(), each(), number(), each()}, slots, 2});
      cases.push_back(
          {apply + "AdagradV2", {each(), each(), number(), number(), each()}, slots, 2});
    }
  }
}

}  // namespace

std::vector<KernelCase> ListKernelCases() {
  Cases cases;
  for (const auto add : {AddElementwise, AddArrays, AddRows, AddProducts, AddWindows,
                         AddFullPrecision, AddPoolingRules, AddLongAxes, AddState})
    add(cases);
  return cases;
}

}  // namespace graphtap::gpu
