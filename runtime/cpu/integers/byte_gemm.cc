#include "runtime/cpu/integers/byte_gemm.h"

#include <cstring>

#include "base/status.h"
#include "runtime/tensor/copy.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace graphtap {
namespace {

// For each four rows of the matrix, a panel holds each column's four weights side by side.
constexpr int64_t kBytePanelColumns = 16;
constexpr int64_t kByteGroup = 4;
constexpr int kByteTileRows = 4;

// Sums wrap, so they are unsigned.
using ByteSums = std::array<uint32_t, kBytePanelColumns>;
using ByteRows = std::array<const uint8_t*, kByteTileRows>;

#ifdef __x86_64__
bool HasByteProducts() { return __builtin_cpu_supports("avx2") != 0; }

// Sets each of `sums` to `start` plus the product of its row and the panel. Highway 1.0 has no name
// for the instruction that multiplies bytes.
// NOLINTBEGIN(portability-simd-intrinsics)
[[gnu::target("avx2")]] void MultiplyByteTile(const ByteRows& rows, const int8_t* panel,
                                              int64_t depth, const ByteSums& start,
                                              ByteSums* sums) {
  __m256i totals[kByteTileRows][2];
#pragma GCC unroll 4
  for (auto& total : totals) {
    total[0] = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(start.data()));
    total[1] = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(start.data()) + 1);
  }
  const __m256i ones = _mm256_set1_epi16(1);
  const auto* weights = reinterpret_cast<const __m256i*>(panel);
  for (int64_t k = 0; k < depth; k += kByteGroup, weights += 2) {
    const __m256i low = _mm256_loadu_si256(weights);
    const __m256i high = _mm256_loadu_si256(weights + 1);
    __builtin_prefetch(weights + 2 * (depth / kByteGroup));  // This is in the next panel.
#pragma GCC unroll 4
    for (int row = 0; row < kByteTileRows; ++row) {
      int32_t bits = 0;
      std::memcpy(&bits, rows[row] + k, sizeof(bits));
      const __m256i group = _mm256_set1_epi32(bits);
      __m256i* const total = totals[row];
      total[0] =
          _mm256_add_epi32(total[0], _mm256_madd_epi16(_mm256_maddubs_epi16(group, low), ones));
      total[1] =
          _mm256_add_epi32(total[1], _mm256_madd_epi16(_mm256_maddubs_epi16(group, high), ones));
    }
  }
#pragma GCC unroll 8
  for (int at = 0; at < 2 * kByteTileRows; ++at)
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(sums[at / 2].data()) + at % 2,
                        totals[at / 2][at % 2]);
}
// NOLINTEND(portability-simd-intrinsics)
#else
bool HasByteProducts() { return false; }

void MultiplyByteTile(const ByteRows&, const int8_t*, int64_t, const ByteSums&, ByteSums*) {
  std::abort();  // Nothing is ever packed for it.
}
#endif

// Returns whether a weight can follow `before` in a pair. 255 times 128 still fits 16 bits.
bool FitsPair(int before, int weight) {
  return weight >= INT8_MIN && weight <= INT8_MAX && std::abs(before + weight) <= 128;
}

void MultiplyBytePanel(const uint8_t* left, int32_t zero, int64_t rows, const PackedBytes& right,
                       int64_t panel, int64_t columns, int32_t* out) {
  const int64_t depth = right.panels.dim(1) * kByteGroup;
  const int64_t first = panel * kBytePanelColumns;
  const int8_t* const weights = right.panels.values<int8_t>().data() + first * depth;
  ByteSums start;
  for (int64_t j = 0; j < kBytePanelColumns; ++j)
    start[j] = static_cast<uint32_t>(-zero) * right.column_sums[first + j];
  for (int64_t row = 0; row < rows; row += kByteTileRows) {
    ByteRows from;  // The last row is repeated to fill the last tile.
    for (int i = 0; i < kByteTileRows; ++i) from[i] = left + std::min(row + i, rows - 1) * depth;
    std::array<ByteSums, kByteTileRows> sums;
    MultiplyByteTile(from, weights, depth, start, sums.data());
    for (const PackedBytes::Outlier& outlier : right.outliers[panel]) {
      for (int i = 0; i < kByteTileRows; ++i)
        sums[i][outlier.column] += from[i][outlier.depth] * outlier.weight;
    }
    for (int i = 0; i < kByteTileRows && row + i < rows; ++i) {
      int32_t* const to = out + (row + i) * columns + first;
      if (columns - first >= kBytePanelColumns) {
        std::memcpy(to, sums[i].data(), sizeof(ByteSums));  // A known size needs no call.
      } else {
        std::memcpy(to, sums[i].data(), (columns - first) * sizeof(int32_t));
      }
    }
  }
}

}  // namespace

absl::StatusOr<std::optional<PackedBytes>> PackBytes(const Tensor& matrix) {
  const int64_t depth = matrix.dim(0);
  const int64_t columns = matrix.dim(1);
  // The limit on the depth keeps a column's sum within 32 bits.
  if (!HasByteProducts() || depth % kByteGroup != 0 || depth > (1 << 22)) return std::nullopt;
  const int64_t groups = depth / kByteGroup;
  const int64_t panels = (columns + kBytePanelColumns - 1) / kBytePanelColumns;
  PackedBytes packed;
  // One more panel gives the last one's prefetches somewhere to point.
  ASSIGN_OR_RETURN(packed.panels,
                   Zeros(DType::kInt8, {panels + 1, groups, kBytePanelColumns, kByteGroup}));
  packed.outliers.resize(panels);
  packed.column_sums.resize(panels * kBytePanelColumns);
  const int16_t* from = matrix.values<int16_t>().data();
  int8_t* const bytes = packed.panels.mutable_values<int8_t>().data();
  int64_t room = matrix.size() / 100;  // With more outliers, products of 16 bits are faster.
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t j = 0; j < columns; ++j) {
      const int16_t weight = *from++;
      const int64_t panel = j / kBytePanelColumns;
      const auto column = static_cast<int16_t>(j % kBytePanelColumns);
      int8_t* const to =
          bytes + ((panel * groups + k / kByteGroup) * kBytePanelColumns + column) * kByteGroup +
          k % kByteGroup;
      packed.column_sums[j] += weight;
      if (FitsPair(k % 2 == 0 ? 0 : to[-1], weight)) {
        *to = static_cast<int8_t>(weight);
      } else {
        if (--room < 0) return std::nullopt;
        packed.outliers[panel].push_back({static_cast<int32_t>(k), column, weight});
      }
    }
  }
  return packed;
}

void MultiplyBytes(const uint8_t* left, int32_t zero, int64_t rows, const PackedBytes& right,
                   int64_t columns, int32_t* out, const ThreadGroup& workers) {
  const int64_t depth = right.panels.dim(1) * kByteGroup;
  // A block of the left side stays in the second-level cache while the panels pass by.
  const int64_t block = ((48 << 10) / (depth + 1) + 1) * kByteTileRows;
  workers.ParallelFor(std::ssize(right.outliers), [&](int64_t begin, int64_t end) {
    for (int64_t row = 0; row < rows; row += block) {
      for (int64_t panel = begin; panel < end; ++panel)
        MultiplyBytePanel(left + row * depth, zero, std::min(block, rows - row), right, panel,
                          columns, out + row * columns);
    }
  });
}

}  // namespace graphtap
