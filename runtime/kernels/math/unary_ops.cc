// Functions of one number.

#include <absl/strings/str_cat.h>

#include "runtime/graph/hints.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/math/unary.h"
#include "runtime/kernels/scalar_math.h"

namespace graphtap {
namespace {

constexpr auto kInexact = kFloatTypes + kComplexTypes;

template <typename T>
T Negate(T x) {
  return std::is_integral_v<T> ? Subtract()(T{}, x) : -x;
}

template <typename T>
T Sign(T x) {
  if constexpr (kIsComplex<T>) {
    return x == T{} ? x : x / std::abs(x);
  } else {
    return std::isnan(x) ? x : static_cast<T>((x > 0) - (x < 0));
  }
}

// A value halfway between two integers rounds to the even one.
template <typename T>
T Round(T x) {
  return std::is_integral_v<T> ? x : static_cast<T>(std::nearbyint(x));
}

template <typename T>
T Expm1(T x) {
  if constexpr (kIsComplex<T>) {
    const auto half_sine = std::sin(x.imag() / 2);
    return {std::expm1(x.real()) * std::cos(x.imag()) - 2 * half_sine * half_sine,
            std::exp(x.real()) * std::sin(x.imag())};
  } else {
    return std::expm1(x);
  }
}

template <typename T>
T Log1p(T x) {
  if constexpr (kIsComplex<T>) {
    return std::log(T{1} + x);
  } else {
    return std::log1p(x);
  }
}

// std::lgamma writes to a global.
double LogGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

OpDef Map(absl::string_view name, absl::string_view result = "T") {
  return PureOp(absl::StrCat(name, "(x: T) -> (y: ", result, ")")).Elementwise();
}

void RegisterTrigonometry(Registry& registry) {
  registry.Add(Map("Sin"), Unary(kInexact, [](auto x) { return std::sin(x); }));
  registry.Add(Map("Cos"), Unary(kInexact, [](auto x) { return std::cos(x); }));
  registry.Add(Map("Tan"), Unary(kInexact, [](auto x) { return std::tan(x); }));
  registry.Add(Map("Asin"), Unary(kInexact, [](auto x) { return std::asin(x); }));
  registry.Add(Map("Acos"), Unary(kInexact, [](auto x) { return std::acos(x); }));
  registry.Add(Map("Atan"), Unary(kInexact, [](auto x) { return std::atan(x); }));
  registry.Add(Map("Sinh"), Unary(kInexact, [](auto x) { return std::sinh(x); }));
  registry.Add(Map("Cosh"), Unary(kInexact, [](auto x) { return std::cosh(x); }));
  registry.Add(Map("Tanh"), Unary(kInexact, [](auto x) { return std::tanh(x); }, FloatMap::kTanh));
  registry.Add(Map("Asinh"), Unary(kInexact, [](auto x) { return std::asinh(x); }));
  registry.Add(Map("Acosh"), Unary(kInexact, [](auto x) { return std::acosh(x); }));
  registry.Add(Map("Atanh"), Unary(kInexact, [](auto x) { return std::atanh(x); }));
}

void RegisterPowers(Registry& registry) {
  registry.Add(Map("Square"), Unary(kNumberTypes, [](auto x) { return Multiply()(x, x); }));
  registry.Add(Map("Sqrt"), Unary(kInexact, [](auto x) { return std::sqrt(x); }, FloatMap::kSqrt));
  registry.Add(
      Map("Rsqrt"),
      Unary(kInexact, []<typename T>(T x) { return T{1} / std::sqrt(x); }, FloatMap::kRsqrt));
  for (const char* const name : {"Reciprocal", "Inv"}) {
    registry.Add(Map(name), Unary(kInexact, []<typename T>(T x) { return T{1} / x; }));
  }
  registry.Add(Map("Exp"), [](const KernelSetup& setup) {
    const bool is_gradual = HasHint(setup.node, kKeepsSubnormalsHint);
    return Unary(
        kInexact, [](auto x) { return std::exp(x); },
        is_gradual ? FloatMap::kGradualExp : FloatMap::kExp)(setup);
  });
  registry.Add(Map("Expm1"), Unary(kInexact, [](auto x) { return Expm1(x); }));
  registry.Add(Map("Log"), Unary(kInexact, [](auto x) { return std::log(x); }));
  registry.Add(Map("Log1p"), Unary(kInexact, [](auto x) { return Log1p(x); }));
  registry.Add(Map("Sigmoid"),
               Unary(
                   kInexact, []<typename T>(T x) { return T{1} / (T{1} + std::exp(-x)); },
                   FloatMap::kSigmoid));
  registry.Add(Map("Erf"), Unary(kFloatTypes, [](auto x) { return std::erf(x); }, FloatMap::kErf));
  registry.Add(Map("Erfc"),
               Unary(kFloatTypes, [](auto x) { return std::erfc(x); }, FloatMap::kErfc));
  registry.Add(Map("Lgamma"),
               Unary(kFloatTypes, []<typename T>(T x) { return static_cast<T>(LogGamma(x)); }));
}

}  // namespace

void RegisterUnaryOps(Registry& registry) {
  RegisterTrigonometry(registry);
  RegisterPowers(registry);
  registry.Add(Map("Neg"), Unary(kInexact + kSignedTypes, [](auto x) { return Negate(x); }));
  registry.Add(Map("Abs"), Unary(kFloatTypes + kSignedTypes,
                                 [](auto x) { return std::signbit(x) ? Negate(x) : x; }));
  registry.Add(Map("Sign"), Unary(kInexact + kSignedTypes, [](auto x) { return Sign(x); }));
  registry.Add(Map("Floor"), Unary(kFloatTypes, [](auto x) { return std::floor(x); }));
  registry.Add(Map("Ceil"), Unary(kFloatTypes, [](auto x) { return std::ceil(x); }));
  for (const char* const name : {"Round", "Rint"}) {
    registry.Add(Map(name), Unary(kFloatTypes + kSignedTypes, [](auto x) { return Round(x); }));
  }
  registry.Add(Map("IsNan", "bool"), Unary(kFloatTypes, [](auto x) { return std::isnan(x); }));
  registry.Add(Map("IsInf", "bool"), Unary(kFloatTypes, [](auto x) { return std::isinf(x); }));
  registry.Add(Map("IsFinite", "bool"),
               Unary(kFloatTypes, [](auto x) { return std::isfinite(x); }));
  registry.Add(Map("Invert"), Unary(kIntegerTypes, [](auto x) { return ~x; }));
  registry.Add(PureOp("LogicalNot(x: bool) -> (y: bool)").Elementwise(),
               Unary(kBoolType, std::logical_not<>()));
}

}  // namespace graphtap
