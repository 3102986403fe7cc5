// No fast path may make or hide a NaN or an infinity. Each is held against the ops' definitions,
// which are what run on doubles, and on floats with the passes off.

#include <hwy/targets.h>

#include <cfloat>

#include "tests/runtime/random_tensors.h"

namespace graphtap {
namespace {

using List = std::vector<int64_t>;

constexpr std::array kNonFinite = {NAN, INFINITY, -INFINITY};

class OpNames final : public Profiler {
 public:
  void OnOp(const Node& node, absl::Duration /*time*/) override { names.emplace(node.op); }

  std::set<std::string> names;
};

// A graph in one dtype, with one input. The same calls and seed give the same numbers.
class Network {
 public:
  explicit Network(DType dtype = DType::kFloat, uint32_t seed = 1) : dtype_(dtype), random_(seed) {
    builder_.Placeholder(x, dtype);
  }

  std::string Op(const std::string& op, std::vector<std::string> inputs,
                 std::map<std::string, AttrValue> attrs = {}) {
    return builder_.Add({absl::StrCat("n", ++count_), op, std::move(inputs), std::move(attrs)});
  }

  std::string Const(const Tensor& value) {
    return builder_.Const(absl::StrCat("n", ++count_),
                          value.dtype() == DType::kFloat ? Must(CastTo(value, dtype_)) : value);
  }

  // Random numbers, with `spoiler` in two random places if there is one.
  Tensor Draw(const Shape& shape, std::optional<float> spoiler = {}, float low = -1) {
    Tensor tensor = Must(Tensor::Allocate(DType::kFloat, shape));
    const std::span<float> values = tensor.mutable_values<float>();
    for (float& value : values) value = std::uniform_real_distribution(low, 1.F)(random_);
    for (int i = 0; spoiler && i < 2; ++i) values[random_() % values.size()] = *spoiler;
    return tensor;
  }

  Tensor Run(const std::string& fetch, const Tensor& feed, const char* passes = "on") {
    Session session(Must(builder_.Build()), {.disabled_passes = Must(ParseDisabledPasses(passes))});
    const Tensor input = Must(CastTo(feed, dtype_));
    ops.names.clear();
    return Must(Must(session.Prepare({{x}, {fetch}}))->RunWith({&input, 1}, {.profiler = &ops}))[0];
  }

  const std::string x = "x";
  OpNames ops;

 private:
  GraphBuilder builder_;
  const DType dtype_;
  std::mt19937 random_;
  int count_ = 0;
};

struct Layer {
  const char* path;
  std::string op;
  Shape input;
  Shape filter;
  int64_t stride = 1;

  int64_t channels() const {
    return filter.back() * (op == "DepthwiseConv2dNative" ? filter[2] : 1);
  }

  std::string AddTo(Network& net, const std::string& input_name, const Tensor& weights,
                    const char* padding = "SAME") const {
    if (op == "MatMul") return net.Op(op, {input_name, net.Const(weights)});
    return net.Op(op, {input_name, net.Const(weights)},
                  {{"strides", List{1, stride, stride, 1}}, {"padding", std::string(padding)}});
  }
};

std::vector<Layer> ListLayers() {
  return {{"packed product", "MatMul", {13, 19}, {19, 70}},
          {"pointwise", "Conv2D", {1, 5, 6, 19}, {1, 1, 19, 21}},
          {"Winograd", "Conv2D", {1, 7, 6, 32}, {3, 3, 32, 33}},
          {"gathered patches", "Conv2D", {2, 6, 20, 3}, {3, 3, 3, 20}},
          {"oneDNN", "Conv2D", {1, 7, 7, 20}, {3, 3, 20, 18}, 2},
          {"oneDNN in groups", "Conv2D", {1, 6, 6, 18}, {3, 3, 9, 6}},
          {"depthwise in runs", "DepthwiseConv2dNative", {1, 4, 14, 32}, {3, 3, 32, 1}},
          {"depthwise", "DepthwiseConv2dNative", {1, 6, 9, 19}, {5, 5, 19, 1}},
          {"depthwise with a multiplier", "DepthwiseConv2dNative", {1, 5, 5, 9}, {3, 3, 9, 2}}};
}

enum class Place : uint8_t { kInput, kWeights, kScale, kShift, kResidual };

// A layer with all that can be fused into it, and `spoiler` in one of its tensors.
Tensor RunBlock(const Layer& layer, DType dtype, uint32_t seed, Place place, float spoiler) {
  constexpr std::array kActivations = {"Identity", "Relu",    "Relu6", "LeakyRelu",
                                       "Elu",      "Sigmoid", "Tanh"};
  Network net(dtype, seed);
  const auto draw = [&](Place own, const Shape& shape) {
    return net.Draw(shape, own == place ? std::optional(spoiler) : std::nullopt);
  };
  const Tensor input = draw(Place::kInput, layer.input);
  const Tensor weights = draw(Place::kWeights, layer.filter);
  std::string y = net.x;
  if (seed % 2 == 0 && layer.op != "MatMul" && layer.filter[0] > 1) {
    y = net.Op("Pad", {y, net.Const(Ints({4, 2}, {0, 0, 1, 1, 1, 1, 0, 0}))});
    y = layer.AddTo(net, y, weights, "VALID");
  } else {
    y = layer.AddTo(net, y, weights);
  }
  const Shape shape = net.Run(y, input).shape();
  if (seed % 3 > 0 || place == Place::kScale)
    y = net.Op("Mul", {y, net.Const(draw(Place::kScale, {layer.channels()}))});
  y = net.Op("BiasAdd", {y, net.Const(draw(Place::kShift, {layer.channels()}))});
  y = net.Op("AddV2", {y, net.Const(draw(Place::kResidual, shape))});
  return net.Run(net.Op(kActivations[seed % kActivations.size()], {y}), input,
                 dtype == DType::kFloat ? "on" : "off");
}

class NonFiniteTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(, NonFiniteTest, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

TEST_P(NonFiniteTest, EveryLayerAndWhatIsFusedIntoIt) {
  using enum Place;
  uint32_t seed = 0;
  for (const Layer& layer : ListLayers()) {
    for (const Place place : {kInput, kInput, kWeights, kWeights, kScale, kShift, kResidual}) {
      for (const float spoiler : {NAN, INFINITY, -INFINITY, 0.F, INFINITY}) {
        SCOPED_TRACE(absl::StrCat(layer.path, ", seed ", ++seed, ", ", spoiler, " in tensor ",
                                  static_cast<int>(place)));
        ExpectNear(RunBlock(layer, DType::kFloat, seed, place, spoiler),
                   RunBlock(layer, DType::kDouble, seed, place, spoiler));
      }
    }
  }
}

// Each window's sum is in range, but the sums and differences of Winograd's transform are not.
TEST_P(NonFiniteTest, LargeInputsDoNotOverflowWhereTheirProductsDoNot) {
  for (const Layer& layer : ListLayers()) {
    SCOPED_TRACE(layer.path);
    const auto run = [&](DType dtype) {
      Network net(dtype);
      Tensor input = net.Draw(layer.input, {}, 0.5);
      Tensor weights = net.Draw(layer.filter, {}, 0.5);
      for (float& value : input.mutable_values<float>()) value *= 3e38F;
      for (float& value : weights.mutable_values<float>()) value *= 1e-30F;
      return net.Run(layer.AddTo(net, net.x, weights), input);
    };
    ExpectNear(run(DType::kFloat), run(DType::kDouble));
  }
}

TEST_P(NonFiniteTest, AScaleNeitherHidesAnOverflowNorSpoilsAWeight) {
  struct Sizes {
    float input;
    float weights;
    std::vector<float> scales;
    float result;
  };
  for (const Layer& layer : ListLayers()) {
    for (const Sizes& sizes : std::vector<Sizes>{{1e30, 1e10, {1e-20}, INFINITY},
                                                 {1e30, 1e10, {0}, NAN},
                                                 {INFINITY, 1e-30, {1e-30}, INFINITY},
                                                 {0, 1e30, {1e30}, 0},
                                                 {1e30, 1, {1e20, 1e-20}, INFINITY},
                                                 {INFINITY, 1, {1e-30, 1e-30}, INFINITY}}) {
      SCOPED_TRACE(absl::StrCat(layer.path, ": ", sizes.input, " by ", sizes.weights));
      Network net;
      const auto filled = [&](const Shape& shape, float value) {
        Tensor tensor = net.Draw(shape);
        std::ranges::fill(tensor.mutable_values<float>(), value);
        return tensor;
      };
      std::string y = layer.AddTo(net, net.x, filled(layer.filter, sizes.weights));
      for (const float scale : sizes.scales) y = net.Op("Mul", {y, net.Const(Float(scale))});
      const Tensor got = net.Run(y, filled(layer.input, sizes.input));
      ExpectNear(got, filled(got.shape(), sizes.result));
    }
  }
}

TEST_P(NonFiniteTest, AChainOfConvolutions) {
  const std::array<Layer, 3> layers = {{{"", "Conv2D", {1, 48, 48, 3}, {3, 3, 3, 48}},
                                        {"", "DepthwiseConv2dNative", {}, {3, 3, 48, 1}},
                                        {"", "Conv2D", {}, {1, 1, 48, 8}}}};
  for (const float spoiler : kNonFinite) {
    for (size_t spoilt = 0; spoilt <= layers.size(); ++spoilt) {
      SCOPED_TRACE(absl::StrCat(spoiler, " in tensor ", spoilt));
      const auto run = [&](DType dtype) {
        Network net(dtype);
        const auto draw = [&](size_t own, const Shape& shape) {
          return net.Draw(shape, own == spoilt ? std::optional(spoiler) : std::nullopt);
        };
        std::string y = net.x;
        for (size_t i = 0; i < layers.size(); ++i) {
          y = layers[i].AddTo(net, y, draw(i, layers[i].filter));
          y = net.Op("Mul", {y, net.Const(net.Draw({layers[i].channels()}))});
          y = net.Op(i == 0 ? "Relu6" : "LeakyRelu", {y});
        }
        const Tensor result = net.Run(y, draw(layers.size(), layers[0].input));
        if (dtype == DType::kFloat && spoilt == layers.size()) {
          EXPECT_THAT(net.ops.names, ElementsAre("_ConvolutionChain"));
        }
        return result;
      };
      ExpectNear(run(DType::kFloat), run(DType::kDouble));
    }
  }
}

TEST_P(NonFiniteTest, FormulasRowsAndAverages) {
  using Builder = std::function<std::string(Network&)>;
  const auto number = [](Network& net, float value) { return net.Const(Float(value)); };
  const auto last = [](Network& net) { return net.Const(Ints({1}, {-1})); };
  std::map<std::string, Builder> cases = {
      {"_Swish", [](Network& n) { return n.Op("Mul", {n.x, n.Op("Sigmoid", {n.x})}); }},
      {"_HardSwish",
       [&](Network& n) {
         const std::string ramp = n.Op("Relu6", {n.Op("AddV2", {n.x, number(n, 3)})});
         return n.Op("Mul", {n.x, n.Op("RealDiv", {ramp, number(n, 6)})});
       }},
      {"_GeluExact",
       [&](Network& n) {
         const std::string erf = n.Op("Erf", {n.Op("RealDiv", {n.x, number(n, 1.4142135F)})});
         return n.Op("Mul",
                     {n.Op("Mul", {n.x, number(n, 0.5)}), n.Op("AddV2", {erf, number(n, 1)})});
       }},
      {"_LayerNorm",
       [&](Network& n) {
         const auto mean = [&](const std::string& y) {
           return n.Op("Mean", {y, last(n)}, {{"keep_dims", true}});
         };
         const std::string centred = n.Op("Sub", {n.x, mean(n.x)});
         const std::string variance = mean(n.Op("Square", {centred}));
         const std::string inverse = n.Op("Rsqrt", {n.Op("AddV2", {variance, number(n, 1e-3)})});
         const std::string scaled =
             n.Op("Mul", {n.Op("Mul", {inverse, centred}), n.Const(n.Draw({21}))});
         return n.Op("AddV2", {scaled, n.Const(n.Draw({21}))});
       }},
      {"AvgPool", [](Network& n) {
         return n.Op(
             "AvgPool", {n.x},
             {{"ksize", List{1, 2, 2, 1}}, {"strides", List{1, 1, 1, 1}}, {"padding", "SAME"}});
       }}};
  for (const char* const op : {"Softmax", "LogSoftmax"})
    cases[op] = [op](Network& n) { return n.Op(op, {n.x}); };
  for (const char* const op : {"Sum", "Mean", "Max", "Min"})
    cases[op] = [&, op](Network& n) { return n.Op(op, {n.x, last(n)}); };
  for (const auto& [op, build] : cases) {
    for (uint32_t seed = 0; seed < 12; ++seed) {
      SCOPED_TRACE(absl::StrCat(op, ", seed ", seed));
      Network fast(DType::kFloat, seed);
      Network plain(DType::kDouble, seed);
      const std::array fetches = {build(fast), build(plain)};
      const Tensor input = fast.Draw({1, 2, 2, 21}, kNonFinite[seed % 3]);
      ExpectNear(fast.Run(fetches[0], input), plain.Run(fetches[1], input, "off"));
      EXPECT_THAT(fast.ops.names, ElementsAre(op));
    }
  }
}

TEST_P(NonFiniteTest, AnExponentialIsFiniteAndPositiveAsFarAsANormalFloatGoes) {
  const Tensor got = Evaluate("Exp", {Floats({4}, {88.72283F, 88.72284F, -87.336F, -87.337F})});
  EXPECT_THAT(got.values<float>()[0], testing::FloatNear(3.4027985e38F, 1e32F));
  EXPECT_EQ(got.values<float>()[1], INFINITY);
  EXPECT_THAT(got.values<float>()[2], testing::FloatNear(1.17613e-38F, 1e-42F));
  EXPECT_EQ(got.values<float>()[3], 0);
}

// The values are TensorFlow's.
TEST_P(NonFiniteTest, AMaximumPoolingSkipsNanAndStartsFromTheLowestNumber) {
  const std::map<std::string, AttrValue> pairs = {
      {"ksize", List{1, 1, 2, 1}}, {"strides", List{1, 1, 2, 1}}, {"padding", "VALID"}};
  const Tensor image =
      Floats({1, 1, 10, 1}, {NAN, 1, 2, NAN, NAN, NAN, -INFINITY, -INFINITY, INFINITY, NAN});
  for (const auto& [dtype, lowest] : {std::pair(DType::kFloat, -FLT_MAX), {DType::kHalf, -65504}}) {
    ExpectNear(Evaluate("MaxPool", {Must(CastTo(image, dtype))}, pairs),
               Floats({1, 1, 5, 1}, {1, 2, lowest, lowest, INFINITY}));
  }
  ExpectNear(
      Evaluate("MaxPool", {Floats({1, 1, 1, 2}, {NAN, 1})},
               {{"ksize", List{1, 1, 1, 2}}, {"strides", List{1, 1, 1, 2}}, {"padding", "VALID"}}),
      Floats({1, 1, 1, 1}, {NAN}));
  Network net;
  const std::string padded =
      net.Op("Pad", {net.Op("Relu", {net.x}), net.Const(Ints({4, 2}, {0, 0, 0, 0, 1, 0, 0, 0}))});
  ExpectNear(net.Run(net.Op("MaxPool", {padded}, pairs), Floats({1, 1, 3, 1}, {NAN, NAN, NAN})),
             Floats({1, 1, 2, 1}, {0, -FLT_MAX}));
  EXPECT_THAT(net.ops.names, ElementsAre("MaxPool", "Relu"));
}

// Two quantized layers, of which the first hands its result on as bytes.
TEST_P(NonFiniteTest, LayersOnIntegers) {
  using enum Place;
  uint32_t seed = 0;
  for (const Layer& layer : {Layer{"product", "MatMul", {9, 32}, {32, 32}},
                             Layer{"convolution", "Conv2D", {1, 8, 8, 32}, {3, 3, 32, 32}}}) {
    for (const Place place : {kInput, kShift, kResidual}) {
      for (const float spoiler : {NAN, INFINITY, -INFINITY, 1e38F}) {
        SCOPED_TRACE(absl::StrCat(layer.path, ", seed ", ++seed, ", ", spoiler, " in tensor ",
                                  static_cast<int>(place)));
        Network net(DType::kFloat, seed);
        const auto draw = [&](Place own, const Shape& shape) {
          return net.Draw(shape, own == place ? std::optional(spoiler) : std::nullopt);
        };
        const auto add_layer = [&](const std::string& input, float low, float high) {
          Tensor weights = net.Draw(layer.filter);
          const std::span<float> values = weights.mutable_values<float>();
          for (size_t i = 0; i < values.size(); ++i)
            values[i] = (i < 32 ? 127 : std::rint(values[i] * 127)) / 1024;
          const std::string rounded = net.Op(
              "QuantizeAndDequantizeV2", {input, net.Const(Float(low)), net.Const(Float(high))},
              {{"signed_input", low < 0}, {"narrow_range", low < 0}, {"range_given", true}});
          return layer.AddTo(net, rounded, weights);
        };
        std::string y = net.Op("BiasAdd", {add_layer(net.x, -1, 1), net.Const(draw(kShift, {32}))});
        y = add_layer(net.Op("Relu", {y}), 0, 3);
        y = net.Op("Relu", {net.Op("AddV2", {y, net.Const(draw(kResidual, layer.input))})});
        const Tensor input = draw(kInput, layer.input);
        const Tensor wanted = net.Run(y, input, "off");
        ExpectNear(net.Run(y, input), wanted, 5e-3);  // A sum may round to the next level.
        EXPECT_THAT(net.ops.names, ElementsAre(testing::StartsWith("_Int8"), "_Quantize"));
      }
    }
  }
}

}  // namespace
}  // namespace graphtap
