#include "runtime/cpu/integers/quantize.h"

#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/integers/quantize.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {

// `scaled` turns floats into levels, which need not be whole or in range.
template <typename T>
bool QuantizeTo(const float* x, float low, float high, T* out, int64_t count, const auto& scaled) {
  constexpr hn::Rebind<T, hn::ScalableTag<float>> kBytes;
  auto nans = hn::FirstN(kFloats, 0);
  const auto level = [&](Vector values) HWY_ATTR {
    nans = hn::Or(nans, hn::IsNaN(values));
    return hn::DemoteTo(kBytes, hn::NearestInt(Clamp(scaled(values), Splat(low), Splat(high))));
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
  const Vector scale = Splat(1 / step);
  const auto scaled = [&](Vector values) HWY_ATTR { return values * scale; };
  if (is_signed) return QuantizeTo(x, -127, 127, reinterpret_cast<int8_t*>(out), count, scaled);
  return QuantizeTo(x, 0, 255, reinterpret_cast<uint8_t*>(out), count, scaled);
}

void QuantizeWithZero(const float* x, float step, float zero, uint8_t* out, int64_t count) {
  QuantizeTo(x, 0, 255, out, count,
             [&](Vector values) HWY_ATTR { return hn::Round(values / Splat(step)) + Splat(zero); });
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(Quantize);
HWY_EXPORT(QuantizeWithZero);

bool QuantizeFloats(const float* x, float step, bool is_signed, char* out, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(Quantize)(x, step, is_signed, out, count);
}

void QuantizeAround(const float* x, float step, float zero, uint8_t* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(QuantizeWithZero)(x, step, zero, out, count);
}

}  // namespace graphtap
#endif
