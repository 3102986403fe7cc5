#include <cmath>
#include <limits>

#include "base/status.h"
#include "graphtap/runtime/kernel.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// C++ leaves a value that is out of range undefined. This gives what x86 does, like TensorFlow.
template <typename To, typename From>
To FloatToInteger(From value) {
  using Machine =
      std::conditional_t<sizeof(To) == 8 || std::is_same_v<To, uint32_t>, int64_t, int32_t>;
  constexpr Machine kLowest = std::numeric_limits<Machine>::min();
  constexpr From kBound = -static_cast<From>(kLowest);
  if (std::is_same_v<To, uint64_t> && value >= kBound) {
    return value < 2 * kBound ? static_cast<To>(value) : 0;
  }
  return static_cast<To>(std::abs(value) < kBound ? static_cast<Machine>(value) : kLowest);
}

template <typename To, typename From>
To Convert(From value) {
  if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return To(value);
  } else if constexpr (kIsComplex<From>) {
    return Convert<To>(value.real());
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return FloatToInteger<To>(value);
  } else {
    return static_cast<To>(static_cast<Widened<To>>(value));
  }
}

template <typename T>
constexpr int MantissaBits() {
  if (std::is_same_v<T, Half>) return 11;
  if (std::is_same_v<T, Bfloat16>) return 8;
  if (std::is_same_v<T, float> || std::is_same_v<T, std::complex<float>>) return 24;
  return 53;
}

// Clears the bits of the mantissa that `To` lacks, so that the conversion rounds towards zero.
template <typename To, typename From>
From Truncate(From value) {
  if constexpr (kIsComplex<From>) {
    return {Truncate<To>(value.real()), Truncate<To>(value.imag())};
  } else if constexpr (std::is_floating_point_v<From> && !std::is_integral_v<To>) {
    constexpr int kKept = MantissaBits<To>();
    constexpr int kDropped = std::max(std::numeric_limits<From>::digits - kKept, 0);
    using Bits = std::conditional_t<sizeof(From) == 8, uint64_t, uint32_t>;
    if (std::isnan(value)) return value;
    return std::bit_cast<From>(std::bit_cast<Bits>(value) >> kDropped << kDropped);
  } else {
    return value;
  }
}

template <typename To, typename From>
void CastAll(const Tensor& x, bool truncate, Tensor& out) {
  const std::span<const From> from = x.values<From>();
  To* const to = out.mutable_values<To>().data();
  if (truncate && !std::is_integral_v<From> && !std::is_integral_v<To>) {
    std::ranges::transform(from, to,
                           [](From value) { return Convert<To>(Truncate<To>(Widen(value))); });
  } else {
    std::ranges::transform(from, to, [](From value) { return Convert<To>(Widen(value)); });
  }
}

using CastLoop = void (*)(const Tensor&, bool, Tensor&);

absl::StatusOr<CastLoop> ChooseCast(DType from, DType to) {
  CastLoop loop = nullptr;
  Dispatch(kNumberTypes + kBoolType, StorageType(from), [&]<typename From>() {
    Dispatch(kNumberTypes + kBoolType, StorageType(to),
             [&]<typename To>() { loop = &CastAll<To, From>; });
  });
  if (loop != nullptr) return loop;
  return absl::UnimplementedError(
      absl::StrCat("Cast ", DTypeName(from), " to ", DTypeName(to), " is not supported"));
}

absl::StatusOr<Tensor> Cast(const Tensor& tensor, DType dtype, bool truncate) {
  if (tensor.dtype() == dtype) return tensor;
  ASSIGN_OR_RETURN(const CastLoop loop, ChooseCast(tensor.dtype(), dtype));
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, tensor.shape()));
  loop(tensor, truncate, result);
  return result;
}

KernelOr CreateCast(const KernelSetup& setup) {
  const bool truncate = setup.node.Get<bool>("Truncate");
  const DType from = setup.node.input_dtypes[0];
  const DType to = setup.node.outputs[0].dtype;
  if (from != to) RETURN_IF_ERROR(ChooseCast(from, to).status());
  return MakeKernel([=](KernelContext& context) {
    return context.SetOutput(0, Cast(context.input(0), to, truncate));
  });
}

}  // namespace

absl::StatusOr<Tensor> CastTo(const Tensor& tensor, DType dtype) {
  return Cast(tensor, dtype, /*truncate=*/false);
}

void RegisterCastOp(Registry& registry) {
  registry.Add(PureOp("Cast(x: SrcT) -> (y: DstT); Truncate=false").Elementwise(), CreateCast);
}

}  // namespace graphtap
