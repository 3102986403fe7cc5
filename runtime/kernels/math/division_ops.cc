// Quotients and remainders.

#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"

namespace graphtap {
namespace {

// This remainder has the dividend's sign.
struct TruncateMod {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return Subtract()(a, Multiply()(Divide()(a, b), b));
    } else {
      return std::fmod(a, b);
    }
  }
};

// This remainder has the divisor's sign.
struct FloorMod {
  template <typename T>
  T operator()(T a, T b) const {
    const T rest = TruncateMod()(a, b);
    return rest != 0 && std::signbit(rest) != std::signbit(b) ? rest + b : rest;
  }
};

struct TruncateDivide {
  template <typename T>
  T operator()(T a, T b) const {
    return std::is_integral_v<T> ? Divide()(a, b) : static_cast<T>(std::trunc(Divide()(a, b)));
  }
};

struct FloorDivide {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return Divide()(a, b) -
             (TruncateMod()(a, b) != 0 && std::signbit(a) != std::signbit(b) ? 1 : 0);
    } else {
      return std::floor(a / b);
    }
  }
};

KernelOr MakeDivisionKernel(const absl::StatusOr<BinaryLoop>& loop, DType dtype) {
  if (!loop.ok() || !IsOneOf(kIntegerTypes, dtype)) return MakeBinaryKernel(loop);
  return MakeKernel([loop = *loop](KernelContext& context) {
    const Tensor& divisor = context.input(1);
    bool has_zero = false;
    Dispatch(kIntegerTypes, divisor.dtype(),
             [&]<typename T>() { has_zero = std::ranges::count(divisor.values<T>(), 0) > 0; });
    if (has_zero && context.input(0).size() > 0) return InvalidArgument("Integer division by zero");
    return ComputeBinary(loop, context);
  });
}

template <typename Op, typename... T>
KernelFactory Dividing(Types<T...> types) {
  return [types](const KernelSetup& setup) {
    const DType dtype = setup.node.input_dtypes[0];
    return MakeDivisionKernel(ChooseBinaryLoop<Op>(types, dtype), dtype);
  };
}

}  // namespace

void RegisterDivisionOps(Registry& registry) {
  constexpr auto kInexact = kFloatTypes + kComplexTypes;
  const auto add = [&](const char* name, const KernelFactory& factory) {
    registry.Add(ArithmeticOp(name), factory);
  };
  add("Div", Dividing<Divide>(kNumberTypes));
  add("RealDiv", Dividing<Divide>(kNumberTypes));
  add("TruncateDiv", Dividing<TruncateDivide>(kRealTypes));
  add("FloorDiv", Dividing<FloorDivide>(kRealTypes));
  add("Mod", Dividing<TruncateMod>(kRealTypes));
  add("TruncateMod", Dividing<TruncateMod>(kRealTypes));
  add("FloorMod", Dividing<FloorMod>(kRealTypes));
  add("DivNoNan", Binary(kInexact, []<typename T>(T x, T y) { return y == T{} ? T{} : x / y; }));
  add("Xdivy", Binary(kInexact, []<typename T>(T x, T y) { return x == T{} ? x : x / y; }));
}

}  // namespace graphtap
