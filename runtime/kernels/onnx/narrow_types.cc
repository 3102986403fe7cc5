#include "runtime/kernels/onnx/narrow_types.h"

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

using Specials = NarrowType::Specials;

constexpr int64_t kPowerOfTwoType = 24;  // It has only an exponent, and no sign or zero.

constexpr std::array<NarrowType, 10> kNarrowTypes = {{
    {17, DType::kFloat, 8, 448, 3, 7, Specials::kAllOnesIsNan},
    {18, DType::kFloat, 8, 240, 3, 8, Specials::kMinusZeroIsNan},
    {19, DType::kFloat, 8, 57344, 2, 15, Specials::kAsInIeee},
    {20, DType::kFloat, 8, 57344, 2, 16, Specials::kMinusZeroIsNan},
    {21, DType::kUint8, 4, 15},
    {22, DType::kInt8, 4, 7},
    {23, DType::kFloat, 4, 6, 1, 1},
    {kPowerOfTwoType, DType::kFloat, 8, 0x1p127, 0, 127},
    {25, DType::kUint8, 2, 3},
    {26, DType::kInt8, 2, 1},
}};

int CodeAt(std::span<const uint8_t> bytes, int bits, int64_t index) {
  return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

float RoundToPowerOfTwo(float x, bool saturates, const std::string& mode) {
  if (std::isnan(x)) return x;
  x = std::abs(x);
  if (x < 0x1p-127F || x > 0x1p127F) return saturates ? std::clamp(x, 0x1p-127F, 0x1p127F) : NAN;
  const float below = std::ldexp(1.0F, std::ilogb(x));
  const bool goes_up = mode == "up" ? x > below : mode == "nearest" && x >= 1.5F * below;
  return goes_up ? 2 * below : below;
}

float RoundToNarrow(const NarrowType& type, float x, bool saturates) {
  if (type.held_as != DType::kFloat) {
    // An integer keeps its low bits.
    const int count = 1 << type.bits;
    const int low =
        std::isfinite(x) ? static_cast<int>(std::fmod(std::rint(x), static_cast<float>(count))) : 0;
    return type.Decode(low & (count - 1));
  }
  if (std::isfinite(x) && x != 0) {
    const float step =
        std::ldexp(1.0F, std::max(std::ilogb(x), 1 - type.bias) - type.mantissa_bits);
    x = std::rint(x / step) * step;
  }
  if (x == 0 && type.specials == Specials::kMinusZeroIsNan) return 0;
  if (!(std::abs(x) > type.largest)) return x;
  if (saturates || type.specials == Specials::kNone) return std::copysign(type.largest, x);
  return type.specials == Specials::kAsInIeee ? std::copysign(INFINITY, x) : NAN;
}

absl::Status RoundAll(KernelContext& context, int64_t number, bool saturates,
                      const std::string& mode) {
  const NarrowType* const type = FindNarrowType(number);
  if (type == nullptr) return InvalidArgument("there is no narrow type ", number);
  ASSIGN_OR_RETURN(Tensor* const output, context.ReuseOrCopyInput(0));
  for (float& x : output->mutable_values<float>())
    x = number == kPowerOfTwoType ? RoundToPowerOfTwo(x, saturates, mode)
                                  : RoundToNarrow(*type, x, saturates);
  return absl::OkStatus();
}

// Each of the `columns` has its levels packed in blocks, with a scale and a zero point for each.
absl::Status DequantizeBlocks(KernelContext& context, int64_t rows, int64_t columns, int64_t bits,
                              int64_t block_size) {
  if ((bits != 2 && bits != 4 && bits != 8) || block_size < 8 || block_size % 8 != 0)
    return InvalidArgument("it takes 2, 4 or 8 bits in blocks of 8 or a multiple, not ", bits,
                           " in ", block_size);
  RETURN_IF_ERROR(CountElements({rows, columns}).status());
  const int64_t blocks = rows / block_size + (rows % block_size != 0 ? 1 : 0);
  const auto levels = context.input(0).values<uint8_t>();
  const auto scales = context.input(1).values<float>();
  const Tensor& zeros = context.input(2);
  const bool are_packed = zeros.dtype() == DType::kUint8;
  const int64_t zeros_in_column = are_packed ? (blocks + 8 / bits - 1) / (8 / bits) : blocks;
  if (std::ssize(scales) != columns * blocks ||
      CountElements({columns, blocks, block_size / 8, bits}).value_or(-1) != std::ssize(levels) ||
      (zeros.size() > 0 && zeros.size() != columns * zeros_in_column))
    return InvalidArgument("its weights, scales or zero points do not fit ", rows, " by ", columns);
  ASSIGN_OR_RETURN(const Tensor real_zeros, CastTo(zeros, DType::kFloat));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, {rows, columns}));
  const std::span<float> out = output->mutable_values<float>();
  const auto width = static_cast<int>(bits);
  for (int64_t at = 0; at < std::ssize(scales); ++at) {
    const int64_t column = at / blocks;
    const int64_t block = at % blocks;
    auto zero = static_cast<float>(1 << (bits - 1));
    if (zeros.size() > 0) {
      zero = are_packed
                 ? static_cast<float>(CodeAt(
                       zeros.values<uint8_t>().subspan(column * zeros_in_column), width, block))
                 : real_zeros.values<float>()[at];
    }
    for (int64_t i = 0, row = block * block_size; i < block_size && row < rows; ++i, ++row)
      out[row * columns + column] =
          (static_cast<float>(CodeAt(levels, width, at * block_size + i)) - zero) * scales[at];
  }
  return absl::OkStatus();
}

}  // namespace

const NarrowType* FindNarrowType(int64_t number) {
  const auto found = std::ranges::find(kNarrowTypes, number, &NarrowType::number);
  return found == kNarrowTypes.end() ? nullptr : &*found;
}

float NarrowType::Decode(int code) const {
  if (held_as != DType::kFloat)
    return static_cast<float>(static_cast<float>(code) > largest ? code - (1 << bits) : code);
  if (number == kPowerOfTwoType) return code == 255 ? NAN : std::ldexp(1.0F, code - bias);
  const int sign = 1 << (bits - 1);
  if (specials == Specials::kMinusZeroIsNan && code == sign) return NAN;
  const int exponent = (code & (sign - 1)) >> mantissa_bits;
  const int mantissa = code & ((1 << mantissa_bits) - 1);
  float size = std::ldexp(static_cast<float>(mantissa + (exponent > 0 ? 1 << mantissa_bits : 0)),
                          std::max(exponent, 1) - bias - mantissa_bits);
  if (size > largest) size = specials == Specials::kAsInIeee && mantissa == 0 ? INFINITY : NAN;
  return code >= sign ? -size : size;
}

absl::StatusOr<Tensor> NarrowType::Unpack(std::span<const uint8_t> bytes,
                                          const Shape& shape) const {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kFloat, shape));
  const std::span<float> values = tensor.mutable_values<float>();
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = Decode(CodeAt(bytes, bits, i));
  return CastTo(tensor, held_as);
}

void RegisterNarrowOps(Registry& registry) {
  registry.Add(
      PureOp("_RoundToNarrow(x: float) -> (y: float); type=17, saturate=true, round_mode='up'")
          .Elementwise(),
      WithAttrs(RoundAll, "type", "saturate", "round_mode"));
  registry.Add(
      PureOp("_DequantizeBlocks(levels: uint8, scales: float, zero_points: T) -> (weights: float); "
             "K: int, N: int, bits=4, block_size: int"),
      WithAttrs(DequantizeBlocks, "K", "N", "bits", "block_size"));
}

}  // namespace graphtap
