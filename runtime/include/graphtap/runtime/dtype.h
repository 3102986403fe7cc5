#pragma once

#include <bit>
#include <complex>
#include <cstdint>
#include <memory>
#include <string>

namespace graphtap {

// The dtypes are numbered as in TensorFlow. A graph may name other types; no tensor can hold them.
enum class DType : uint8_t {
  kInvalid = 0,
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQint8 = 11,
  kQuint8 = 12,
  kQint32 = 13,
  kBfloat16 = 14,
  kQint16 = 15,
  kQuint16 = 16,
  kUint16 = 17,
  kComplex128 = 18,
  kHalf = 19,
  kResource = 20,
  kVariant = 21,
  kUint32 = 22,
  kUint64 = 23,
};

// Returns TensorFlow's name for the dtype, such as "float" or "int32".
std::string DTypeName(DType dtype);

// Returns the plain integer type that a quantized type is stored as, and kResource for kVariant.
// Any other type is its own.
DType StorageType(DType dtype);

// Returns the size of one element in memory, or 0 if no tensor can hold the type.
size_t ElementBytes(DType dtype);

// The 16-bit floats only store values. Arithmetic goes through float.
struct Half {
  Half() = default;
  explicit Half(float value);
  explicit operator float() const;
  uint16_t bits;
};

struct Bfloat16 {
  Bfloat16() = default;
  explicit Bfloat16(float value);
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

// What an element of a resource or variant tensor points to: a variable, a table, a list.
class Object {
 public:
  virtual ~Object() = default;
};
using Handle = std::shared_ptr<Object>;

template <typename T>
inline constexpr DType kDTypeOf = DType::kInvalid;
// clang-format off
template <> inline constexpr DType kDTypeOf<float> = DType::kFloat;
template <> inline constexpr DType kDTypeOf<double> = DType::kDouble;
template <> inline constexpr DType kDTypeOf<Half> = DType::kHalf;
template <> inline constexpr DType kDTypeOf<Bfloat16> = DType::kBfloat16;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kUint8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kUint16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kUint32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kUint64;
template <> inline constexpr DType kDTypeOf<std::complex<float>> = DType::kComplex64;
template <> inline constexpr DType kDTypeOf<std::complex<double>> = DType::kComplex128;
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<std::string> = DType::kString;
template <> inline constexpr DType kDTypeOf<Handle> = DType::kResource;
// clang-format on

}  // namespace graphtap
