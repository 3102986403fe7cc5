#include "runtime/cpu/scan.h"

#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/scan.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {
namespace {

// This many separate sums hide the latency of an addition.
constexpr int kWays = 4;
constexpr int64_t kStride = kWays * kLanes;

HWY_INLINE float Total(const Vector (&sums)[kWays]) {
  return hn::GetLane(hn::SumOfLanes(kFloats, (sums[0] + sums[1]) + (sums[2] + sums[3])));
}

}  // namespace

// Zero times a number is zero, and times anything else NaN.
bool AreFinite(const float* x, int64_t count) {
  const Vector zero = Splat(0);
  Vector sums[kWays] = {zero, zero, zero, zero};
  int64_t i = 0;
  for (; i + kStride <= count; i += kStride) {
#pragma GCC unroll 4
    for (int k = 0; k < kWays; ++k) sums[k] = hn::MulAdd(Read(x + i + k * kLanes), zero, sums[k]);
  }
  for (; i < count; i += kLanes) sums[0] = hn::MulAdd(Read(x + i, count - i), zero, sums[0]);
  return Total(sums) == 0;
}

// Without its sign, a float's bits order as its size does, and those of NaN come last.
bool AreWithin(const float* x, int64_t count, float limit) {
  constexpr hn::ScalableTag<int32_t> kInts;
  const auto size_of = [&](Vector values) HWY_ATTR { return hn::BitCast(kInts, hn::Abs(values)); };
  auto most = hn::Zero(kInts);
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + kLanes <= count; i += kLanes) most = hn::Max(most, size_of(Read(x + i)));
  if (i < count) most = hn::Max(most, size_of(Read(x + i, count - i)));
  return hn::AllFalse(kInts, most > size_of(Splat(limit)));
}

// Distances are taken from the first element, and then from the mean, so that no digits cancel.
FloatSpread Measure(const float* x, int64_t count) {
  const int64_t whole = count / kStride * kStride;
  const Vector zero = Splat(0);
  const Vector first = Splat(x[0]);
  Vector sums[kWays] = {zero, zero, zero, zero};
  Vector low = first;
  Vector high = first;
  for (int64_t i = 0; i < whole; i += kStride) {
    Vector v[kWays];
#pragma GCC unroll 4
    for (int k = 0; k < kWays; ++k) sums[k] += (v[k] = Read(x + i + k * kLanes)) - first;
    low = hn::Min(low, hn::Min(hn::Min(v[0], v[1]), hn::Min(v[2], v[3])));
    high = hn::Max(high, hn::Max(hn::Max(v[0], v[1]), hn::Max(v[2], v[3])));
  }
  FloatSpread spread{hn::GetLane(hn::MinOfLanes(kFloats, low)),
                     hn::GetLane(hn::MaxOfLanes(kFloats, high))};
  double sum = Total(sums);
  for (int64_t i = whole; i < count; ++i) {
    sum += double{x[i]} - x[0];
    spread.min = std::min(spread.min, x[i]);
    spread.max = std::max(spread.max, x[i]);
  }
  spread.mean = x[0] + sum / static_cast<double>(count);

  const Vector mean = Splat(static_cast<float>(spread.mean));
  Vector squares[kWays] = {zero, zero, zero, zero};
  for (int64_t i = 0; i < whole; i += kStride) {
#pragma GCC unroll 4
    for (int k = 0; k < kWays; ++k) {
      const Vector distance = Read(x + i + k * kLanes) - mean;
      squares[k] = hn::MulAdd(distance, distance, squares[k]);
    }
  }
  spread.squares = Total(squares);
  for (int64_t i = whole; i < count; ++i)
    spread.squares += (x[i] - spread.mean) * (x[i] - spread.mean);
  return spread;
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(AreFinite);
HWY_EXPORT(AreWithin);
HWY_EXPORT(Measure);

bool AreFloatsFinite(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(AreFinite)(x, count);
}

bool AreFloatsWithin(const float* x, int64_t count, float limit) {
  return HWY_DYNAMIC_DISPATCH(AreWithin)(x, count, limit);
}

FloatSpread MeasureFloats(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(Measure)(x, count);
}

}  // namespace graphtap
#endif
