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
    kHardSwish,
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
// kPrelu is x times y where x is negative, and otherwise x.
enum class FloatOp : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kPrelu };
void CombineFloats(FloatOp op, const float* x, int64_t x_step, const float* y, int64_t y_step,
                   float* out, int64_t count);

double SumFloats(const float* x, int64_t count);
float FindExtremeFloat(FloatOp op, float start, const float* x, int64_t count);
void AccumulateFloats(const float* x, double* totals, int64_t count);

// These two normalise each row on its own.
void SoftmaxFloats(const float* x, float* out, int64_t rows, int64_t columns, bool as_logarithm);
void NormalizeFloats(const float* x, const float* scale, const float* offset, float epsilon,
                     float* out, int64_t rows, int64_t columns);

// Scales a row of attention's scores, adds the mask, whose step is 1 or 0, and takes the softmax
// but for its last division. Returns what is left to divide by.
float ExponentiateScores(float* scores, int64_t count, float scale, const float* mask,
                         int64_t mask_step);

// With `centres`, it sums the squares of the distances from those. It sums in float, so give it
// about a hundred rows at most.
void SumFloatColumns(const float* x, int64_t rows, int64_t columns, const float* centres,
                     float* sums);

// Computes (x - centre) * scale + offset, with those three for each column.
void StandardizeColumns(const float* x, const float* centres, const float* scales,
                        const float* offsets, float* out, int64_t rows, int64_t columns);

}  // namespace graphtap
