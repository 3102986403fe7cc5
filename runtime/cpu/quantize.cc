#include "runtime/cpu/quantize.h"

#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/quantize.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {

template <typename T>
bool QuantizeTo(const float* x, float step, float low, float high, T* out, int64_t count) {
  constexpr hn::Rebind<T, hn::ScalableTag<float>> kBytes;
  const Vector scale = Splat(1 / step);
  auto nans = hn::FirstN(kFloats, 0);
  const auto level = [&](Vector values) HWY_ATTR {
    nans = hn::Or(nans, hn::IsNaN(values));
    return hn::DemoteTo(kBytes, hn::NearestInt(Clamp(values * scale, Splat(low), Splat(high))));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(level(Read(x + i)), kBytes, out + i);
  if (i < count) {
    T rest[kLanes];
    hn::StoreU(level(Read(x + i, count - i)), kBytes, rest);
    std::copy_n(rest, count - i, out + i);
  }
  return hn::AllFalse(kFloats, nans);
}

bool Quantize(const float* x, float step, bool is_signed, char* out, int64_t count) {
  if (is_signed) return QuantizeTo(x, step, -127, 127, reinterpret_cast<int8_t*>(out), count);
  return QuantizeTo(x, step, 0, 255, reinterpret_cast<uint8_t*>(out), count);
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(Quantize);

bool HasExactInt8Products() {
#if HWY_ARCH_X86
  return __builtin_cpu_supports("avx512vnni") != 0;
#else
  return false;
#endif
}

bool QuantizeFloats(const float* x, float step, bool is_signed, char* out, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(Quantize)(x, step, is_signed, out, count);
}

}  // namespace graphtap
#endif
