#include "runtime/cpu/integers/integer_gemm.h"

#include <cstring>

#include "base/status.h"
#include "runtime/tensor/copy.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/integers/integer_gemm.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {

// One instruction multiplies pairs of numbers and adds each pair's products. So a panel holds, for
// each two rows of the matrix, each column's two numbers side by side.
constexpr int64_t kIntegerPanelColumns = 2 * kLanes;
constexpr int kIntegerTileRows = 6;

absl::StatusOr<Tensor> PackInPairs(const Tensor& matrix) {
  const int64_t depth = matrix.dim(0);
  const int64_t columns = matrix.dim(1);
  const int64_t pairs = (depth + 1) / 2;
  const int64_t panels = (columns + kIntegerPanelColumns - 1) / kIntegerPanelColumns;
  ASSIGN_OR_RETURN(Tensor packed, Zeros(DType::kInt16, {panels, pairs, kIntegerPanelColumns, 2}));
  const int16_t* from = matrix.values<int16_t>().data();
  int16_t* const to = packed.mutable_values<int16_t>().data();
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t j = 0; j < columns; ++j)
      to[((j / kIntegerPanelColumns * pairs + k / 2) * kIntegerPanelColumns +
          j % kIntegerPanelColumns) *
             2 +
         k % 2] = *from++;
  }
  return packed;
}

// Sets kRows rows of `sums`, which are each as wide as a panel.
template <int kRows>
void MultiplyIntegerTile(const int16_t* left, const int16_t* panel, int64_t pairs, int32_t* sums) {
#if HWY_TARGET == HWY_SCALAR
  for (int at = 0; at < kRows * kIntegerPanelColumns; ++at) {
    const int16_t* const row = left + at / kIntegerPanelColumns * 2 * pairs;
    const int16_t* const column = panel + at % kIntegerPanelColumns * 2;
    int64_t sum = 0;
    for (int64_t k = 0; k < 2 * pairs; ++k)
      sum += int64_t{row[k]} * column[k / 2 * 2 * kIntegerPanelColumns + k % 2];
    sums[at] = static_cast<int32_t>(sum);
  }
#else
  constexpr hn::ScalableTag<int32_t> kWide;
  constexpr hn::ScalableTag<int16_t> kNarrow;
  using Sums = hn::Vec<hn::ScalableTag<int32_t> >;
  Sums first[kRows][2];
  Sums second[kRows][2];  // Only some CPUs need these.
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row)
    first[row][0] = first[row][1] = second[row][0] = second[row][1] = hn::Zero(kWide);
  for (int64_t k = 0; k < pairs; ++k, left += 2, panel += 2 * kIntegerPanelColumns) {
    const auto low = hn::LoadU(kNarrow, panel);
    const auto high = hn::LoadU(kNarrow, panel + kIntegerPanelColumns);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      int32_t bits = 0;
      std::memcpy(&bits, left + row * 2 * pairs, sizeof(bits));
      const auto pair = hn::BitCast(kNarrow, hn::Set(kWide, bits));
      first[row][0] =
          hn::ReorderWidenMulAccumulate(kWide, pair, low, first[row][0], second[row][0]);
      first[row][1] =
          hn::ReorderWidenMulAccumulate(kWide, pair, high, first[row][1], second[row][1]);
    }
  }
#pragma GCC unroll 12
  for (int at = 0; at < 2 * kRows; ++at)
    hn::StoreU(hn::RearrangeToOddPlusEven(first[at / 2][at % 2], second[at / 2][at % 2]), kWide,
               sums + at * kLanes);
#endif
}

// Does as many of `rows` as fit one tile, and returns how many.
template <int kRows = kIntegerTileRows>
int64_t MultiplyIntegerRows(const int16_t* left, int64_t rows, const int16_t* panel, int64_t pairs,
                            int32_t* sums) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return MultiplyIntegerRows<kRows - 1>(left, rows, panel, pairs, sums);
  }
  MultiplyIntegerTile<kRows>(left, panel, pairs, sums);
  return kRows;
}

HWY_INLINE void CopySums(const int32_t* sums, int64_t count, int32_t* out) {
  if (count == kIntegerPanelColumns) {
    std::memcpy(out, sums, kIntegerPanelColumns * sizeof(int32_t));  // A known size needs no call.
  } else {
    std::copy_n(sums, count, out);
  }
}

void MultiplyInPairs(const int16_t* left, int64_t rows, const Tensor& packed, int64_t columns,
                     int32_t* out, const ThreadGroup& workers) {
  const int64_t pairs = packed.dim(1);
  // A block of the left side stays in the second-level cache while the panels pass by.
  const int64_t block =
      std::max<int64_t>((64 << 10) / std::max<int64_t>(pairs, 1) / kIntegerTileRows, 1) *
      kIntegerTileRows;
  workers.ParallelFor(packed.dim(0), [&](int64_t begin, int64_t end) {
    int32_t sums[kIntegerTileRows * kIntegerPanelColumns];
    for (int64_t first = 0; first < rows; first += block) {
      const int64_t last = std::min(first + block, rows);
      for (int64_t column = begin * kIntegerPanelColumns; column < end * kIntegerPanelColumns;
           column += kIntegerPanelColumns) {
        const int16_t* const panel = packed.values<int16_t>().data() + column * 2 * pairs;
        const int64_t width = std::min(columns - column, kIntegerPanelColumns);
        for (int64_t row = first; row < last;) {
          const int64_t done =
              MultiplyIntegerRows(left + row * 2 * pairs, last - row, panel, pairs, sums);
          for (int64_t i = 0; i < done; ++i, ++row)
            CopySums(sums + i * kIntegerPanelColumns, width, out + row * columns + column);
        }
      }
    }
  });
}

void ScaleRows(const int32_t* sums, int64_t rows, int64_t columns, const float* factors, int step,
               const Epilogue& given, float* out) {
  constexpr hn::ScalableTag<int32_t> kIntegers;
  const Epilogue epilogue = given;  // A copy cannot change as `out` is written.
  const Vector low = Splat(epilogue.low());
  const Vector high = Splat(epilogue.high());
  const auto finish = [&](int64_t at, int64_t j, int64_t count) HWY_ATTR
      __attribute__((always_inline)) {
        const Vector bits = Read(reinterpret_cast<const float*>(sums + at), count);
        Vector value = hn::ConvertTo(kFloats, hn::BitCast(kIntegers, bits)) *
                       (step == 0 ? Splat(*factors) : Read(factors + j, count));
        if (epilogue.scale != nullptr) value *= Read(epilogue.scale + j, count);
        if (epilogue.bias != nullptr) value += Read(epilogue.bias + j, count);
        if (epilogue.residual != nullptr) value += Read(epilogue.residual + at, count);
        Write(Clamp(value, low, high), out + at, count);
      };
  for (int64_t row = 0; row < rows * columns; row += columns) {
    int64_t j = 0;
    for (; j + kLanes <= columns; j += kLanes) finish(row + j, j, kLanes);
    if (j < columns) finish(row + j, j, columns - j);
    if (epilogue.needs_second_pass()) MapFloats(epilogue.activation, out + row, out + row, columns);
  }
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(PackInPairs);
HWY_EXPORT(MultiplyInPairs);
HWY_EXPORT(ScaleRows);

absl::StatusOr<Tensor> PackIntegers(const Tensor& matrix) {
  return HWY_DYNAMIC_DISPATCH(PackInPairs)(matrix);
}

void MultiplyIntegers(const int16_t* left, int64_t rows, const Tensor& packed, int64_t columns,
                      int32_t* out, const ThreadGroup& workers) {
  HWY_DYNAMIC_DISPATCH(MultiplyInPairs)(left, rows, packed, columns, out, workers);
}

void ScaleSums(const int32_t* sums, int64_t rows, int64_t columns, const float* factors, int step,
               const Epilogue& epilogue, float* out) {
  HWY_DYNAMIC_DISPATCH(ScaleRows)(sums, rows, columns, factors, step, epilogue, out);
}

}  // namespace graphtap
#endif
