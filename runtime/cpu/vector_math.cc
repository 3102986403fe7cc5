#include "runtime/cpu/vector_math.h"

#include <cmath>
#include <numbers>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/vector_math.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {
namespace {

// Coefficients run from the highest power down.
template <size_t kCount>
HWY_INLINE Vector Polynomial(Vector x, const float (&coefficients)[kCount]) {
  Vector y = Splat(coefficients[0]);
#pragma GCC unroll 16
  for (size_t i = 1; i < kCount; ++i) y = hn::MulAdd(y, x, Splat(coefficients[i]));
  return y;
}

// Computes e^x as 2^n e^r, for a whole n and a small r. It takes half the time of Highway's Exp,
// and accepts any argument. Results that would be subnormal are 0, as in TensorFlow.
HWY_INLINE Vector Exponential(Vector x) {
  constexpr hn::ScalableTag<int32_t> kInts;
  const Vector rounder = Splat(0x1.8p23F);  // A sum with it has n in its lowest bits.
  const Vector sum = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), rounder);
  const Vector n = sum - rounder;
  // ln 2 is in two parts, so that the first product is exact.
  const Vector r =
      hn::NegMulAdd(n, Splat(0x1.7f7d1cp-20F), hn::NegMulAdd(n, Splat(0x1.62e4p-1F), x));
  const Vector power =
      Polynomial(r, {1.F / 5040, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F});
  const Vector y =
      hn::BitCast(kFloats, hn::BitCast(kInts, power) + hn::ShiftLeft<23>(hn::BitCast(kInts, sum)));
  return hn::IfThenElse(x <= Splat(0x1.62e42ep6F), hn::IfThenZeroElse(x < Splat(-0x1.5d589ep6F), y),
                        x + Splat(HUGE_VALF));
}

// The result is made in the normal range, and then scaled down.
HWY_INLINE Vector GradualExponential(Vector x) {
  const auto is_small = x < Splat(-80);
  return Exponential(x + hn::IfThenElseZero(is_small, Splat(32))) *
         hn::IfThenElse(is_small, Splat(1.2664166e-14F), Splat(1));
}

// Highway's Tanh is defined for finite arguments only.
HWY_INLINE Vector Tanh(Vector x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(kFloats, Clamp(x, Splat(-10), Splat(10))));
}

HWY_INLINE Vector Sigmoid(Vector x) { return Splat(1) / (Splat(1) + Exponential(hn::Neg(x))); }

// Uses a Chebyshev fit whose relative error is under 1.2e-7 everywhere.
HWY_INLINE Vector Erfc(Vector x) {
  const Vector t = Splat(2) / (Splat(2) + hn::Abs(x));
  const Vector fit =
      Polynomial(t, {0.17087277F, -0.82215223F, 1.48851587F, -1.13520398F, 0.27886807F,
                     -0.18628806F, 0.09678418F, 0.37409196F, 1.00002368F, -1.26551223F});
  const Vector tail = t * Exponential(hn::NegMulAdd(x, x, fit));
  return hn::IfThenElse(x < Splat(0), Splat(2) - tail, tail);
}

// Near zero, 1 - erfc(x) would lose its digits, and the Taylor series converges fast.
HWY_INLINE Vector Erf(Vector x) {
  const Vector series =
      Polynomial(x * x, {1.F / 9360, -1.F / 1320, 1.F / 216, -1.F / 42, 1.F / 10, -1.F / 3, 1.F});
  return hn::IfThenElse(hn::Abs(x) < Splat(0.5F),
                        series * x * Splat(2 * std::numbers::inv_sqrtpi_v<float>),
                        Splat(1) - Erfc(x));
}

template <FloatMap::Kind kKind>
HWY_INLINE Vector Apply(Vector x, Vector alpha) {
  using enum FloatMap::Kind;
  if (kKind == kRelu) return Clamp(x, Splat(0), Splat(HUGE_VALF));
  if (kKind == kRelu6) return Clamp(x, Splat(0), Splat(6));
  if (kKind == kLeakyRelu) return hn::IfThenElse(x > Splat(0), x, x * alpha);
  if (kKind == kElu) return hn::IfThenElse(x < Splat(0), Exponential(x) - Splat(1), x);
  if (kKind == kSigmoid) return Sigmoid(x);
  if (kKind == kTanh) return Tanh(x);
  if (kKind == kSwish) return x * Sigmoid(x);
  if (kKind == kHardSwish)
    return x * Clamp(hn::MulAdd(x, Splat(1.F / 6), Splat(0.5F)), Splat(0), Splat(1));
  if (kKind == kGelu) return Splat(0.5F) * x * Erfc(x * Splat(-std::numbers::sqrt2_v<float> / 2));
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  if (kKind == kGeluTanh)
    return x * Sigmoid(Splat(1.5957691216F) * hn::MulAdd(Splat(0.044715F) * x, x * x, x));
  if (kKind == kErf) return Erf(x);
  if (kKind == kErfc) return Erfc(x);
  if (kKind == kExp) return Exponential(x);
  if (kKind == kGradualExp) return GradualExponential(x);
  if (kKind == kSqrt) return hn::Sqrt(x);
  if (kKind == kRsqrt) return Splat(1) / hn::Sqrt(x);
  return x;
}

template <FloatMap::Kind kKind = FloatMap::kRsqrt>
HWY_INLINE void MapKind(FloatMap map, const float* x, float* out, int64_t count) {
  if constexpr (kKind != FloatMap::kNone) {
    if (map.kind != kKind)
      return MapKind<static_cast<FloatMap::Kind>(kKind - 1)>(map, x, out, count);
  }
  const Vector alpha = Splat(map.alpha);
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + kLanes <= count; i += kLanes) Write(Apply<kKind>(Read(x + i), alpha), out + i);
  if (i < count) Write(Apply<kKind>(Read(x + i, count - i), alpha), out + i, count - i);
}

template <FloatOp kOp>
HWY_INLINE Vector Apply(Vector x, Vector y) {
  using enum FloatOp;
  if (kOp == kAdd) return x + y;
  if (kOp == kSubtract) return x - y;
  if (kOp == kMultiply) return x * y;
  if (kOp == kDivide) return x / y;
  if (kOp == kPrelu) return hn::IfThenElse(x < Splat(0), x * y, x);
  return kOp == kMaximum ? Greater(x, y) : Lesser(x, y);
}

template <FloatOp kOp = FloatOp::kPrelu>
HWY_INLINE void CombineOp(FloatOp op, const float* x, int64_t x_step, const float* y,
                          int64_t y_step, float* out, int64_t count) {
  if constexpr (kOp != FloatOp::kAdd) {
    if (op != kOp)
      return CombineOp<static_cast<FloatOp>(static_cast<int>(kOp) - 1)>(op, x, x_step, y, y_step,
                                                                        out, count);
  }
  for (int64_t i = 0; i < count; i += kLanes) {
    Write(Apply<kOp>(x_step == 0 ? Splat(*x) : Read(x + i, count - i),
                     y_step == 0 ? Splat(*y) : Read(y + i, count - i)),
          out + i, count - i);
  }
}

HWY_INLINE float Total(Vector x) { return hn::GetLane(hn::SumOfLanes(kFloats, x)); }

// Returns the first `count` lanes of `x`, and the rest from `others`.
HWY_INLINE Vector First(Vector x, int64_t count, Vector others) {
  return count >= kLanes ? x : hn::IfThenElse(hn::FirstN(kFloats, count), x, others);
}

}  // namespace

void Map(FloatMap map, const float* x, float* out, int64_t count) { MapKind(map, x, out, count); }

void Combine(FloatOp op, const float* x, int64_t x_step, const float* y, int64_t y_step, float* out,
             int64_t count) {
  CombineOp(op, x, x_step, y, y_step, out, count);
}

// Sums short runs in float, and their totals in double, so that a long sum stays accurate.
double Sum(const float* x, int64_t count) {
  constexpr int64_t kRun = 32 * kLanes;
  double total = 0;
  for (int64_t begin = 0; begin < count; begin += kRun) {
    Vector sum = Splat(0);
    for (int64_t i = begin; i < std::min(begin + kRun, count); i += kLanes)
      sum += Read(x + i, count - i);
    total += Total(sum);
  }
  return total;
}

float FindExtreme(FloatOp op, float start, const float* x, int64_t count) {
  const bool is_max = op == FloatOp::kMaximum;
  Vector best = Splat(start);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector next = First(Read(x + i, count - i), count - i, best);
    best = is_max ? Apply<FloatOp::kMaximum>(best, next) : Apply<FloatOp::kMinimum>(best, next);
  }
  if (!hn::AllFalse(kFloats, hn::IsNaN(best))) return std::numeric_limits<float>::quiet_NaN();
  return hn::GetLane(is_max ? hn::MaxOfLanes(kFloats, best) : hn::MinOfLanes(kFloats, best));
}

void Accumulate(const float* x, double* totals, int64_t count) {
  for (int64_t i = 0; i < count; ++i) totals[i] += x[i];
}

void Softmax(const float* x, float* out, int64_t rows, int64_t columns, bool as_logarithm) {
  for (; rows > 0; --rows, x += columns, out += columns) {
    Vector max = Splat(-HUGE_VALF);
    for (int64_t i = 0; i < columns; i += kLanes)
      max = hn::Max(max, First(Read(x + i, columns - i), columns - i, max));
    max = hn::MaxOfLanes(kFloats, max);
    Vector sum = Splat(0);
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Vector shifted = Read(x + i, columns - i) - max;
      const Vector power = Exponential(shifted);
      sum += First(power, columns - i, Splat(0));
      Write(as_logarithm ? shifted : power, out + i, columns - i);
    }
    const float by = as_logarithm ? std::log(Total(sum)) : 1 / Total(sum);
    CombineOp(as_logarithm ? FloatOp::kSubtract : FloatOp::kMultiply, out, 1, &by, 0, out, columns);
  }
}

float Exponentiate(float* scores, int64_t count, float scale, const float* mask,
                   int64_t mask_step) {
  Vector max = Splat(-HUGE_VALF);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector score = hn::MulAdd(Read(scores + i, count - i), Splat(scale),
                                    mask_step == 0 ? Splat(*mask) : Read(mask + i, count - i));
    max = hn::Max(max, First(score, count - i, max));
    Write(score, scores + i, count - i);
  }
  max = hn::MaxOfLanes(kFloats, max);
  Vector sum = Splat(0);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector power = Exponential(Read(scores + i, count - i) - max);
    sum += First(power, count - i, Splat(0));
    Write(power, scores + i, count - i);
  }
  return Total(sum);
}

void SumColumns(const float* x, int64_t rows, int64_t columns, const float* centres, float* sums) {
  for (int64_t i = 0; i < columns; i += kLanes) {
    const int64_t left = columns - i;
    const Vector centre = centres != nullptr ? Read(centres + i, left) : Splat(0);
    const auto term = [&](int64_t row) HWY_ATTR {
      const Vector value = Read(x + row * columns + i, left) - centre;
      return centres != nullptr ? value * value : value;
    };
    Vector sum = Splat(0);
    int64_t row = 0;
    for (; row + 4 <= rows; row += 4)
      sum += (term(row) + term(row + 1)) + (term(row + 2) + term(row + 3));
    for (; row < rows; ++row) sum += term(row);
    Write(sum, sums + i, left);
  }
}

void Standardize(const float* x, const float* centres, const float* scales, const float* offsets,
                 float* out, int64_t rows, int64_t columns) {
  for (; rows > 0; --rows, x += columns, out += columns) {
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t left = columns - i;
      Write(hn::MulAdd(Read(x + i, left) - Read(centres + i, left), Read(scales + i, left),
                       Read(offsets + i, left)),
            out + i, left);
    }
  }
}

void Normalize(const float* x, const float* scale, const float* offset, float epsilon, float* out,
               int64_t rows, int64_t columns) {
  const auto count = static_cast<float>(columns);
  for (; rows > 0; --rows, x += columns, out += columns) {
    const Vector mean = Splat(static_cast<float>(Sum(x, columns)) / count);
    Vector squares = Splat(0);
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Vector deviation = First(Read(x + i, columns - i) - mean, columns - i, Splat(0));
      squares = hn::MulAdd(deviation, deviation, squares);
    }
    const Vector inverse = Splat(1 / std::sqrt(Total(squares) / count + epsilon));
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t left = columns - i;
      Write(hn::MulAdd((Read(x + i, left) - mean) * inverse, Read(scale + i, left),
                       Read(offset + i, left)),
            out + i, left);
    }
  }
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(Map);
HWY_EXPORT(Combine);
HWY_EXPORT(Sum);
HWY_EXPORT(FindExtreme);
HWY_EXPORT(Accumulate);
HWY_EXPORT(Softmax);
HWY_EXPORT(Normalize);
HWY_EXPORT(Exponentiate);
HWY_EXPORT(SumColumns);
HWY_EXPORT(Standardize);

void MapFloats(FloatMap map, const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Map)(map, x, out, count);
}

void CombineFloats(FloatOp op, const float* x, int64_t x_step, const float* y, int64_t y_step,
                   float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Combine)(op, x, x_step, y, y_step, out, count);
}

double SumFloats(const float* x, int64_t count) { return HWY_DYNAMIC_DISPATCH(Sum)(x, count); }

float FindExtremeFloat(FloatOp op, float start, const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(FindExtreme)(op, start, x, count);
}

void AccumulateFloats(const float* x, double* totals, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Accumulate)(x, totals, count);
}

void SoftmaxFloats(const float* x, float* out, int64_t rows, int64_t columns, bool as_logarithm) {
  HWY_DYNAMIC_DISPATCH(Softmax)(x, out, rows, columns, as_logarithm);
}

float ExponentiateScores(float* scores, int64_t count, float scale, const float* mask,
                         int64_t mask_step) {
  return HWY_DYNAMIC_DISPATCH(Exponentiate)(scores, count, scale, mask, mask_step);
}

void SumFloatColumns(const float* x, int64_t rows, int64_t columns, const float* centres,
                     float* sums) {
  HWY_DYNAMIC_DISPATCH(SumColumns)(x, rows, columns, centres, sums);
}

void StandardizeColumns(const float* x, const float* centres, const float* scales,
                        const float* offsets, float* out, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Standardize)(x, centres, scales, offsets, out, rows, columns);
}

void NormalizeFloats(const float* x, const float* scale, const float* offset, float epsilon,
                     float* out, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Normalize)(x, scale, offset, epsilon, out, rows, columns);
}

}  // namespace graphtap
#endif
