// Declares all that a device can be asked to do. A command is plain data, so two steps that record
// equal commands can share one CUDA graph. No tensor has 2^31 elements, so every index fits an
// int32.
#pragma once

#include <array>
#include <cstdint>
#include <variant>

namespace graphtap::gpu {

// An address is a number and not a pointer, because the host must never follow it. 0 means none.
using Address = uint64_t;

enum class Type : uint8_t { kFloat, kHalf, kBool, kInt32 };

constexpr int BytesOf(Type type) {
  if (type == Type::kBool) return 1;
  return type == Type::kHalf ? 2 : 4;
}

struct Array {
  Address address = 0;
  Type type = Type::kFloat;
  bool operator==(const Array&) const = default;
};

// Copies between the device and its stream's staging memory.
struct Copy {
  bool to_host = false;
  Address device = 0;
  uint64_t staging_offset = 0;
  uint64_t bytes = 0;
  bool operator==(const Copy&) const = default;
};

// arithmetic.h defines these functions, on floats. A bool is 0 or 1.
// clang-format off
enum class Function : uint8_t {
  kIdentity, kConstant, kNeg, kAbs, kSign, kSquare, kSqrt, kRsqrt, kReciprocal, kExp, kExpm1, kLog,
  kLog1p, kSin, kCos, kErf, kErfc, kFloor, kCeil, kRound, kIsNan, kIsInf, kIsFinite, kNot, kTanh,
  kSigmoid, kRelu, kRelu6, kLeakyRelu, kElu, kSelu, kSoftplus, kSoftsign, kSwish, kGelu, kGeluTanh,
  kFiniteOrZero, kFiniteOrLowest, kFiniteOrHighest,
  // The rest take two or three arguments.
  kAdd, kSub, kMul, kDiv, kDivNoNan, kMax, kMin, kPow, kSquaredDifference, kLess, kLessEqual,
  kGreater, kGreaterEqual, kEqual, kNotEqual, kReluGrad, kRelu6Grad, kLeakyReluGrad, kEluGrad,
  kTanhGrad, kSigmoidGrad, kSqrtGrad, kRsqrtGrad, kStandardize, kAdd3, kMulAdd, kSelect, kClip,
};
// clang-format on

// Applies `function` to the arguments, and `then` to its result. Either may use `alpha`.
struct Formula {
  Function function = Function::kIdentity;
  Function then = Function::kIdentity;
  float alpha = 0;
  bool operator==(const Formula&) const = default;
};

inline constexpr int kWarpSize = 32;

inline constexpr int kMaxAxes = 8;
using Axes = std::array<int32_t, kMaxAxes>;

// Does every element-wise op, broadcast, transpose, slice and join.
struct Map {
  // This is the output's place in the arrays. An input that is left out has the address 0.
  static constexpr int kOutput = 3;

  Formula formula;
  int32_t count = 0;
  int32_t rank = 0;
  Axes sizes{};
  std::array<Array, 4> arrays{};
  std::array<Axes, 4> strides{};
  bool operator==(const Map&) const = default;
};

// Reduces [outer, length, inner] to [outer, chunks, inner]. A long axis takes several of these.
struct Reduce {
  Function before = Function::kIdentity;
  Function combine = Function::kAdd;  // This may also be kMul, kMax or kMin.
  Array in;
  Array out;
  int32_t outer = 0;
  int32_t length = 0;
  int32_t inner = 0;
  int32_t chunk_length = 0;
  int32_t chunks = 0;
  float divisor = 1;
  bool by_warp = false;  // Otherwise one thread makes each result.
  bool operator==(const Reduce&) const = default;
};

// Normalises each row of a matrix. `out` may be `in`.
struct Rows {
  enum class Kind : uint8_t { kSoftmax, kLogSoftmax, kLayerNorm, kCrossEntropy };

  Kind kind = Kind::kSoftmax;
  int32_t rows = 0;
  int32_t columns = 0;
  Array in;
  Array out;
  Array scale;  // These three are for kLayerNorm.
  Array offset;
  float epsilon = 0;
  Address labels = 0;  // These two are for kCrossEntropy, whose `out` is the gradient.
  Array losses;
  bool operator==(const Rows&) const = default;
};

// Gathers from [outer, length, inner] to [outer, picks, inner]. The host has checked the indices.
struct Gather {
  Array in;
  Array out;
  Address indices = 0;
  int32_t count = 0;
  int32_t length = 0;
  int32_t picks = 0;
  int32_t inner = 0;
  bool operator==(const Gather&) const = default;
};

// One optimizer step. The operands are the op's inputs, in its order.
struct Update {
  enum class Rule : uint8_t { kDescent, kMomentum, kKerasMomentum, kAdam, kAdagrad, kRmsProp };

  Rule rule = Rule::kDescent;
  bool option = false;  // use_nesterov or update_slots.
  Type type = Type::kFloat;
  int32_t count = 0;
  std::array<Address, 10> operands{};
  bool operator==(const Update&) const = default;
};

struct Slide {
  int32_t input = 0;
  int32_t size = 0;
  int32_t stride = 0;
  int32_t dilation = 0;
  int32_t pad = 0;  // This is the padding before the input. cuDNN puts as much after it.
  int32_t output = 0;
  bool operator==(const Slide&) const = default;
};

// Images are NHWC.
struct Geometry {
  Type type = Type::kFloat;
  int32_t batch = 0;
  int32_t channels = 0;
  int32_t output_channels = 0;
  int32_t groups = 1;
  Slide height;
  Slide width;
  bool operator==(const Geometry&) const = default;
};

// The filter is [height, width, output channels]. The bias and the residual may have the address 0.
struct Depthwise {
  Geometry geometry;
  Address in = 0;
  Address filter = 0;
  Address bias = 0;
  Address residual = 0;
  Address out = 0;
  Formula activation;
  bool operator==(const Depthwise&) const = default;
};

// Writes each output pixel's window as a row, [height, width, channels], with zeros for padding.
struct Unfold {
  Geometry geometry;
  int32_t count = 0;
  Address in = 0;
  Address out = 0;
  bool operator==(const Unfold&) const = default;
};

// Convolves in cuDNN's layout: the filter is [output channels, height, width, channels in a group].
struct Convolve {
  Geometry geometry;
  bool allow_tf32 = false;
  Address in = 0;
  Address filter = 0;
  Address out = 0;
  bool operator==(const Convolve&) const = default;
};

struct Pool {
  enum class Rule : uint8_t {
    kMean,
    kMaximum,           // NaN wins.
    kLargestNumber,     // TensorFlow's maximum, which skips NaN and starts from the lowest number.
    kLargestOrPadding,  // The same, with zeros for the padding. The others leave that out.
  };

  Geometry geometry;
  Rule rule = Rule::kMean;
  Address in = 0;
  Address out = 0;
  bool operator==(const Pool&) const = default;
};

// Multiplies matrices as cuBLASLt does, in column-major order: D = op(A) op(B) + C + bias, where
// op(A) is m by k, C and D are packed, and the bias has a value for each of the m rows.
struct Gemm {
  // cuBLASLt takes under 2^16 matrices. A power of two keeps each part of a longer batch aligned.
  static constexpr int32_t kMaxBatch = 1 << 15;

  struct Operand {
    bool is_transposed = false;
    int32_t leading = 0;  // This is the stride from one stored column to the next.
    int32_t batch_stride = 0;
    bool operator==(const Operand&) const = default;
  };
  // Holds all that the choice of an algorithm depends on.
  struct Problem {
    Type type = Type::kFloat;
    bool allow_tf32 = false;
    int32_t m = 0;
    int32_t n = 0;
    int32_t k = 0;
    int32_t batch = 1;
    Operand a;
    Operand b;
    // The library could apply a ReLU as well, but that one turns NaN into 0.
    bool applies_gelu_tanh = false;
    bool operator==(const Problem&) const = default;
  };

  Problem problem;
  Address a = 0;
  Address b = 0;
  Address c = 0;     // This is 0 if there is none.
  Address bias = 0;  // This is 0 if there is none.
  Address d = 0;
  bool operator==(const Gemm&) const = default;
};

// Lists what our own kernels can run. They are slow at the last two, which they take over only
// where a library has refused.
using OwnCommand =
    std::variant<Map, Reduce, Rows, Gather, Update, Depthwise, Unfold, Pool, Gemm, Convolve>;

struct Command {
  std::variant<Copy, OwnCommand, Gemm, Convolve> work;  // The last two go to a library.

  // A command on the side stream runs after all the commands before it, but later commands on the
  // main stream need not wait for it until their batch ends. This is never set for Gemm or
  // Convolve, which share a workspace.
  bool on_side_stream = false;

  bool operator==(const Command&) const = default;
};

}  // namespace graphtap::gpu
