// Sums, products, powers and bits of two tensors.

#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/lists/container.h"

namespace graphtap {
namespace {

struct Power {
  template <typename T>
  T operator()(T base, T exponent) const {
    if constexpr (std::is_integral_v<T>) {
      T result = 1;
      for (; exponent > 0; exponent /= 2, base = Multiply()(base, base)) {
        if (exponent % 2 == 1) result = Multiply()(result, base);
      }
      return result;
    } else {
      return exponent == T{} ? T{1} : std::pow(base, exponent);
    }
  }
};

struct SquaredDifference {
  template <typename T>
  T operator()(T a, T b) const {
    const T difference = Subtract()(a, b);
    if constexpr (kIsComplex<T>) {
      return std::norm(difference);
    } else {
      return Multiply()(difference, difference);
    }
  }
};

// As in TensorFlow, a count outside the type's width is the nearest one inside it.
template <typename T>
int ShiftCount(T count) {
  return static_cast<int>(std::clamp<T>(count, 0, 8 * sizeof(T) - 1));
}

KernelOr CreatePow(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const BinaryLoop loop,
                   ChooseBinaryLoop<Power>(kFloatTypes + kComplexTypes + kSignedTypes,
                                           setup.node.input_dtypes[0]));
  return MakeKernel([loop](KernelContext& context) {
    const Tensor& exponent = context.input(1);
    bool is_negative = false;
    Dispatch(kSignedTypes, exponent.dtype(), [&]<typename T>() {
      is_negative = std::ranges::any_of(exponent.values<T>(), [](T value) { return value < 0; });
    });
    if (is_negative && context.input(0).size() > 0) {
      return InvalidArgument("Integers to negative integer powers are not allowed");
    }
    return ComputeBinary(loop, context);
  });
}

absl::Status AddVariants(KernelContext& context) {
  Tensor sum = context.input(0);
  for (int i = 1; i < context.input_count(); ++i) {
    ASSIGN_OR_RETURN(sum, Summed(sum, context.input(i)));
  }
  return context.SetOutput(0, std::move(sum));
}

KernelOr CreateAddN(const KernelSetup& setup) {
  if (setup.node.inputs.empty()) return InvalidArgument("the op takes at least 1 input");
  if (setup.node.input_dtypes[0] == DType::kVariant) return MakeKernel(AddVariants);
  ASSIGN_OR_RETURN(const BinaryLoop loop,
                   ChooseBinaryLoop<Add>(kNumberTypes, setup.node.input_dtypes[0]));
  return MakeKernel([loop](KernelContext& context) -> absl::Status {
    const Tensor& first = context.input(0);
    if (context.input_count() == 1) return context.SetOutput(0, first);
    ASSIGN_OR_RETURN(Tensor* const sum, context.AllocateOutput(0, first.shape()));
    for (int i = 1; i < context.input_count(); ++i) {
      const Tensor& next = context.input(i);
      if (next.shape() != first.shape()) {
        return InvalidArgument(
            "Inputs to operation AddN must have the same size and shape.  Input 0: ",
            ShapeText(first.shape()), " != input ", i, ": ", ShapeText(next.shape()));
      }
      RunBinaryLoop(loop, i == 1 ? first : *sum, next, *sum);
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterArithmeticOps(Registry& registry) {
  const auto add = [&](const char* name, const KernelFactory& factory) {
    registry.Add(ArithmeticOp(name), factory);
  };
  add("Add", Binary<Add>(kNumberTypes + kStringType));
  add("AddV2", Binary<Add>(kNumberTypes));
  add("Sub", Binary<Subtract>(kNumberTypes));
  add("Mul", Binary<Multiply>(kNumberTypes));
  add("Maximum", Binary<Maximum>(kRealTypes));
  add("Minimum", Binary<Minimum>(kRealTypes));
  add("Pow", CreatePow);
  add("SquaredDifference",
      Binary<SquaredDifference>(kFloatTypes + kComplexTypes + Types<int32_t, int64_t>()));
  add("MulNoNan", Binary(kFloatTypes + kComplexTypes,
                         []<typename T>(T x, T y) { return y == T{} ? T{} : x * y; }));
  add("Xlogy", Binary(kFloatTypes + kComplexTypes,
                      []<typename T>(T x, T y) { return x == T{} ? x : x * std::log(y); }));
  add("Xlog1py", Binary(kFloatTypes + kComplexTypes, []<typename T>(T x, T y) {
        if constexpr (kIsComplex<T>) {
          return x == T{} ? x : x * std::log(T{1} + y);
        } else {
          return x == 0 ? x : x * std::log1p(y);
        }
      }));
  add("Atan2", Binary(kFloatTypes, [](auto y, auto x) { return std::atan2(y, x); }));
  add("BitwiseAnd", Binary<std::bit_and<>>(kIntegerTypes));
  add("BitwiseOr", Binary<std::bit_or<>>(kIntegerTypes));
  add("BitwiseXor", Binary<std::bit_xor<>>(kIntegerTypes));
  add("LeftShift", Binary(kIntegerTypes, [](auto x, auto count) {
        return static_cast<uint64_t>(x) << ShiftCount(count);
      }));
  add("RightShift",
      Binary(kIntegerTypes, [](auto x, auto count) { return x >> ShiftCount(count); }));
  registry.Add(PureOp("AddN(inputs: N*T) -> (sum: T)"), CreateAddN);
}

}  // namespace graphtap
