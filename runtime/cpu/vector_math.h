// Loops over floats, in the widest vectors that the CPU has. An output may be one of the inputs.
#pragma once

#include <cstdint>

namespace graphtap {

struct FloatMap {
  enum Kind : uint8_t {
    kNone,
    kRelu,
    kRelu6,
    kLeakyRelu,
    kElu,
    kSigmoid,
    kTanh,
    kSwish,
    kGelu,
    kGeluTanh,
    kErf,
    kErfc,
    kExp,
    kGradualExp,  // It has subnormal results, where kExp gives 0.
    kSqrt,
    kRsqrt,
  };
  Kind kind = kNone;
  float alpha = 0;  // Only kLeakyRelu uses this.
};
void MapFloats(FloatMap map, const float* x, float* out, int64_t count);

// CombineFloats() applies one of these to two arrays. Each step is 1, or 0 to repeat an element.
enum class FloatOp : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum };
void CombineFloats(FloatOp op, const float* x, int64_t x_step, const float* y, int64_t y_step,
                   float* out, int64_t count);

double SumFloats(const float* x, int64_t count);
float FindExtremeFloat(FloatOp op, float start, const float* x, int64_t count);
void AccumulateFloats(const float* x, double* totals, int64_t count);

// These two normalise each row on its own.
void SoftmaxFloats(const float* x, float* out, int64_t rows, int64_t columns, bool as_logarithm);
void NormalizeFloats(const float* x, const float* scale, const float* offset, float epsilon,
                     float* out, int64_t rows, int64_t columns);

}  // namespace graphtap
