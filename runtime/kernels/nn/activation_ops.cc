// Activations and their gradients.

#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/math/unary.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/plan/step.h"

namespace graphtap {
namespace {

constexpr double kSeluScale = 1.0507009873554804934193349852946;
constexpr double kSeluFloor = 1.7580993408473768599402175208123;  // The scale times alpha.

template <typename T>
T Selu(T x) {
  return static_cast<T>(x < 0 ? kSeluFloor * std::expm1(x) : kSeluScale * x);
}

template <typename T>
T Softplus(T x) {
  return Maximum()(x, T{0}) + std::log1p(std::exp(-std::abs(x)));
}

template <typename T>
T Conjugate(T x) {
  if constexpr (kIsComplex<T>) {
    return std::conj(x);
  } else {
    return x;
  }
}

// Makes a kernel that gives the first input where the last is positive, and alpha times it
// elsewhere.
KernelOr CreateLeaky(const KernelSetup& setup) {
  const DType dtype = setup.node.input_dtypes[0];
  const float alpha = setup.node.Get<float>("alpha");
  if (!IsOneOf(kFloatTypes, dtype)) return NoKernelFor(dtype);
  if (dtype == DType::kFloat && setup.node.inputs.size() == 1)
    return MakeUnaryKernel(nullptr, {FloatMap::kLeakyRelu, alpha}, dtype);
  return MakeKernel([=](KernelContext& context) {
    ASSIGN_OR_RETURN(const Tensor x, CastTo(context.input(0), DType::kDouble));
    ASSIGN_OR_RETURN(const Tensor signs,
                     CastTo(context.input(context.input_count() - 1), DType::kDouble));
    if (x.shape() != signs.shape()) return IncompatibleShapes(x.shape(), signs.shape());
    ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(DType::kDouble, x.shape()));
    std::ranges::transform(
        x.values<double>(), signs.values<double>(), out.mutable_values<double>().begin(),
        [&](double value, double sign) { return sign > 0 ? value : alpha * value; });
    return context.SetOutput(0, CastTo(out, dtype));
  });
}

KernelOr CreateNamed(const KernelSetup& setup) {
  const FloatMap map{ActivationNamed(setup.node.op.substr(1))};
  const DType dtype = setup.node.input_dtypes[0];
  if (dtype != DType::kHalf) return MakeUnaryKernel(nullptr, map, dtype);
  return MakeKernel([map](KernelContext& context) {
    ASSIGN_OR_RETURN(Tensor wide, CastTo(context.input(0), DType::kFloat));
    MapTensor(map, wide, wide, context.step().threads());
    return context.SetOutput(0, CastTo(wide, DType::kHalf));
  });
}

// Unlike other ops of two inputs, a gradient does not broadcast.
KernelOr MakeGradientKernel(BinaryLoop loop) {
  return MakeKernel([loop](KernelContext& context) {
    const Shape& first = context.input(0).shape();
    const Shape& second = context.input(1).shape();
    return first == second ? ComputeBinary(loop, context) : IncompatibleShapes(first, second);
  });
}

template <typename Op>
KernelFactory Gradient(auto types, Op /*op*/) {
  return [types](const KernelSetup& setup) -> KernelOr {
    ASSIGN_OR_RETURN(const BinaryLoop loop,
                     ChooseBinaryLoop<Op>(types, setup.node.input_dtypes[0]));
    return MakeGradientKernel(loop);
  };
}

void RegisterGradients(Registry& registry) {
  // Some take the activation's input, and some its output.
  const auto add = [&](const char* name, const char* second, const KernelFactory& factory) {
    registry.Add(
        PureOp(absl::StrCat(name, "Grad(gradients: T, ", second, ": T) -> (backprops: T)")),
        factory);
  };
  add("Relu", "features",
      Gradient(kRealTypes, []<typename T>(T dy, T x) { return x > 0 ? dy : T{0}; }));
  add("Relu6", "features",
      Gradient(kRealTypes, []<typename T>(T dy, T x) { return x > 0 && x < 6 ? dy : T{0}; }));
  add("Elu", "outputs",
      Gradient(kFloatTypes, [](auto dy, auto y) { return y < 0 ? (y + 1) * dy : dy; }));
  add("Selu", "outputs", Gradient(kFloatTypes, []<typename T>(T dy, T y) {
        return dy * static_cast<T>(y < 0 ? y + kSeluFloor : kSeluScale);
      }));
  add("Softplus", "features",
      Gradient(kFloatTypes, [](auto dy, auto x) { return dy / (std::exp(-x) + 1); }));
  add("Softsign", "features", Gradient(kFloatTypes, [](auto dy, auto x) {
        return dy / ((std::abs(x) + 1) * (std::abs(x) + 1));
      }));
  registry.Add(PureOp("LeakyReluGrad(gradients: T, features: T) -> (backprops: T); alpha=0.2"),
               CreateLeaky);

  constexpr auto kInexact = kFloatTypes + kComplexTypes;
  const auto from_output = [&](const char* name, const KernelFactory& factory) {
    registry.Add(PureOp(absl::StrCat(name, "Grad(y: T, dy: T) -> (z: T)")), factory);
  };
  // For these two, TensorFlow's callers take the conjugate.
  from_output("Tanh",
              Gradient(kInexact, []<typename T>(T y, T dy) { return dy * (T{1} - y * y); }));
  from_output("Sigmoid",
              Gradient(kInexact, []<typename T>(T y, T dy) { return dy * y * (T{1} - y); }));
  from_output("Sqrt",
              Gradient(kInexact, []<typename T>(T y, T dy) { return dy / Conjugate(y + y); }));
  from_output("Rsqrt", Gradient(kInexact, []<typename T>(T y, T dy) {
                return dy * Conjugate(y * y * y) / T{-2};
              }));
  for (const char* const name : {"Reciprocal", "Inv"}) {
    from_output(name, Gradient(kInexact, [](auto y, auto dy) { return -dy * Conjugate(y * y); }));
  }
}

}  // namespace

void RegisterActivationOps(Registry& registry) {
  const auto add = [&](const char* name, const KernelFactory& factory) {
    registry.Add(PureOp(absl::StrCat(name, "(features: T) -> (activations: T)")).Elementwise(),
                 factory);
  };
  add("Relu",
      Unary(kRealTypes, []<typename T>(T x) { return Maximum()(x, T{0}); }, FloatMap::kRelu));
  add("Relu6",
      Unary(kRealTypes, []<typename T>(T x) { return std::clamp<T>(x, 0, 6); }, FloatMap::kRelu6));
  add("Elu", Unary(kFloatTypes, [](auto x) { return x < 0 ? std::expm1(x) : x; }, FloatMap::kElu));
  add("Selu", Unary(kFloatTypes, [](auto x) { return Selu(x); }));
  add("Softplus", Unary(kFloatTypes, [](auto x) { return Softplus(x); }));
  add("Softsign", Unary(kFloatTypes, [](auto x) { return x / (std::abs(x) + 1); }));
  registry.Add(PureOp("LeakyRelu(features: T) -> (activations: T); alpha=0.2").Elementwise(),
               CreateLeaky);
  // The passes make these, for floats and halves.
  for (const char* const name : {"_GeluExact", "_GeluApproximate", "_Swish", "_HardSwish"})
    add(name, CreateNamed);
  RegisterGradients(registry);
}

}  // namespace graphtap
