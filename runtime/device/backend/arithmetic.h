// Defines what each Function computes. nvcc compiles this for the GPU, and g++ for the test device.
#pragma once

#include <cmath>

#include "runtime/device/backend/commands.h"

#ifdef __CUDACC__
#define GRAPHTAP_ANYWHERE __host__ __device__ inline
#else
#define GRAPHTAP_ANYWHERE inline
#endif

namespace graphtap::gpu {

// NaN wins, as on the CPU.
GRAPHTAP_ANYWHERE float Greatest(float x, float y) { return y > x || std::isnan(y) ? y : x; }
GRAPHTAP_ANYWHERE float Least(float x, float y) { return y < x || std::isnan(y) ? y : x; }

GRAPHTAP_ANYWHERE float Truth(bool holds) { return holds ? 1 : 0; }
GRAPHTAP_ANYWHERE float Logistic(float x) { return 1 / (1 + expf(-x)); }

// clang-format off
GRAPHTAP_ANYWHERE float Apply(Function function, float alpha, float x) {
  switch (function) {
    case Function::kConstant: return alpha;
    case Function::kNeg: return -x;
    case Function::kAbs: return fabsf(x);
    case Function::kSign: return std::isnan(x) ? x : Truth(x > 0) - Truth(x < 0);
    case Function::kSquare: return x * x;
    case Function::kSqrt: return sqrtf(x);
    case Function::kRsqrt: return 1 / sqrtf(x);
    case Function::kReciprocal: return 1 / x;
    case Function::kExp: return expf(x);
    case Function::kExpm1: return expm1f(x);
    case Function::kLog: return logf(x);
    case Function::kLog1p: return log1pf(x);
    case Function::kSin: return sinf(x);
    case Function::kCos: return cosf(x);
    case Function::kErf: return erff(x);
    case Function::kErfc: return erfcf(x);
    case Function::kFloor: return floorf(x);
    case Function::kCeil: return ceilf(x);
    case Function::kRound: return rintf(x);
    case Function::kIsNan: return Truth(std::isnan(x));
    case Function::kIsInf: return Truth(std::isinf(x));
    case Function::kIsFinite: return Truth(std::isfinite(x));
    case Function::kNot: return Truth(x == 0);
    case Function::kTanh: return tanhf(x);
    case Function::kSigmoid: return Logistic(x);
    case Function::kRelu: return Greatest(x, 0);
    case Function::kRelu6: return Least(Greatest(x, 0), 6);
    case Function::kLeakyRelu: return x > 0 ? x : alpha * x;
    case Function::kElu: return x < 0 ? expm1f(x) : x;
    case Function::kSelu: return x < 0 ? 1.75809934F * expm1f(x) : 1.05070099F * x;
    case Function::kSoftplus: return Greatest(x, 0) + log1pf(expf(-fabsf(x)));
    case Function::kSoftsign: return x / (fabsf(x) + 1);
    case Function::kSwish: return x * Logistic(x);
    case Function::kGelu: return 0.5F * x * erfcf(-0.70710678F * x);
    case Function::kGeluTanh: return x * Logistic(1.59576912F * (x + 0.044715F * x * x * x));
    case Function::kFiniteOrZero: return std::isfinite(x) ? x : 0;
    case Function::kFiniteOrLowest: return std::isfinite(x) ? x : -INFINITY;
    case Function::kFiniteOrHighest: return std::isfinite(x) ? x : INFINITY;
    default: return x;
  }
}

GRAPHTAP_ANYWHERE float Apply(Function function, float alpha, float x, float y, float z) {
  switch (function) {
    case Function::kAdd: return x + y;
    case Function::kSub: return x - y;
    case Function::kMul: return x * y;
    case Function::kDiv: return x / y;
    case Function::kDivNoNan: return y == 0 ? 0 : x / y;
    case Function::kMax: return Greatest(x, y);
    case Function::kMin: return Least(x, y);
    case Function::kPow: return powf(x, y);
    case Function::kSquaredDifference: return (x - y) * (x - y);
    case Function::kLess: return Truth(x < y);
    case Function::kLessEqual: return Truth(x <= y);
    case Function::kGreater: return Truth(x > y);
    case Function::kGreaterEqual: return Truth(x >= y);
    case Function::kEqual: return Truth(x == y);
    case Function::kNotEqual: return Truth(x != y);
    case Function::kReluGrad: return y > 0 ? x : 0;
    case Function::kRelu6Grad: return y > 0 && y < 6 ? x : 0;
    case Function::kLeakyReluGrad: return y > 0 ? x : alpha * x;
    case Function::kEluGrad: return y < 0 ? (y + 1) * x : x;
    case Function::kTanhGrad: return y * (1 - x * x);
    case Function::kSigmoidGrad: return y * (x * (1 - x));
    case Function::kSqrtGrad: return y / (x + x);
    case Function::kRsqrtGrad: return y * (x * x * x) / -2;
    case Function::kStandardize: return (x - y) / sqrtf(z + alpha);
    case Function::kAdd3: return x + y + z;
    case Function::kMulAdd: return x * y + z;
    case Function::kSelect: return x != 0 ? y : z;
    case Function::kClip: return Greatest(Least(x, z), y);
    default: return Apply(function, alpha, x);
  }
}
// clang-format on

// This is only for the four functions that reduce.
GRAPHTAP_ANYWHERE float Combine(Function function, float x, float y) {
  if (function == Function::kAdd) return x + y;
  if (function == Function::kMul) return x * y;
  return function == Function::kMax ? Greatest(x, y) : Least(x, y);
}

GRAPHTAP_ANYWHERE float NeutralFor(Function function) {
  if (function == Function::kAdd) return 0;
  if (function == Function::kMul) return 1;
  return function == Function::kMax ? -INFINITY : INFINITY;
}

}  // namespace graphtap::gpu
