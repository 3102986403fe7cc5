#include "runtime/cpu/gemm.h"

#include <bit>

#include "base/status.h"
#include "runtime/tensor/copy.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/gemm.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {
namespace {

// A tile's sums fill three quarters of the registers. AVX-512 has 32, and the others 16.
constexpr int kMaxVectors = kLanes == 16 ? 4 : 3;
constexpr int kMaxRows = kLanes == 16 ? 6 : 4;
constexpr int64_t kCacheLine = 64;
constexpr int64_t kPanelColumns = kMaxVectors * kLanes;

constexpr int64_t CountOf(int64_t size, int64_t each) { return (size + each - 1) / each; }

// Some rows of the result, under one panel.
struct Tile {
  const float* left;
  const float* panel;
  const float* scale;
  const float* bias;
  const float* residual;
  float* out;
  int64_t depth;
  int64_t columns;
  int64_t row_step;
  uintptr_t upcoming;  // Memory to fetch meanwhile. It need not exist.
  uintptr_t upcoming_step;
  float low;
  float high;
};

template <int kRows, int kVectors>
void MultiplyTile(const Tile& tile) {
  const int64_t depth = tile.depth;
  const int64_t columns = tile.columns;
  const float* const residual = tile.residual;
  float* const out = tile.out;
  const int64_t row_step = tile.row_step;
  Vector sums[kRows][kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const Vector bias = tile.bias == nullptr || tile.scale != nullptr
                            ? Splat(0)
                            : Read(tile.bias + v * kLanes, columns - v * kLanes);
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) sums[row][v] = bias;
  }
  // In a shallow product the prefetches would cost more than the wait for the stores.
  if (depth >= 128 || residual != nullptr) {
    const float* needed = residual != nullptr ? residual : out;
#pragma GCC unroll 1
    for (int row = 0; row < kRows; ++row, needed += row_step) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors * kLanes; i += kCacheLine / sizeof(float))
        __builtin_prefetch(needed + i);
    }
  }
  const float* panel = tile.panel;
  // Two pointers share their offsets, as there are too few registers for twelve.
  const float* left = tile.left;
  const float* lower = kRows > kMaxRows ? left + kMaxRows * depth : left;
  asm("" : "+r"(lower));
  uintptr_t upcoming = tile.upcoming;
  const uintptr_t upcoming_step = tile.upcoming_step;
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth;
       ++k, ++left, ++lower, panel += kVectors * kLanes, upcoming += upcoming_step) {
    __builtin_prefetch(std::bit_cast<const void*>(upcoming), 0, 2);
    Vector right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) right[v] = Read(panel + v * kLanes);
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
      // GCC 12 with -fsanitize=undefined miscompiles a subscript of a conditional.
      const float* const rows = row < kMaxRows ? left : lower;
      const Vector scale = Splat(rows[row % kMaxRows * depth]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(scale, right[v], sums[row][v]);
    }
  }
  if (tile.scale != nullptr) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const int64_t count = v + 1 < kVectors ? kLanes : columns - v * kLanes;
      const Vector scale = Read(tile.scale + v * kLanes, count);
      const Vector bias = Read(tile.bias + v * kLanes, count);
#pragma GCC unroll 12
      for (int row = 0; row < kRows; ++row) sums[row][v] = hn::MulAdd(sums[row][v], scale, bias);
    }
  }
  const Vector low = Splat(tile.low);
  const Vector high = Splat(tile.high);
#pragma GCC unroll 12
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const int64_t at = row * row_step + v * kLanes;
      const int64_t count = v + 1 < kVectors ? kLanes : columns - v * kLanes;
      if (residual != nullptr) sums[row][v] += Read(residual + at, count);
      Write(Clamp(sums[row][v], low, high), out + at, count);
    }
  }
}

// Does as many of `rows` as fit one tile, and returns how many.
template <int kVectors, int kRows = kVectors * 2 <= kMaxVectors ? 2 * kMaxRows : kMaxRows>
int64_t MultiplyRows(const Tile& tile, int64_t rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows)
      return MultiplyRows<kVectors, (kRows > kMaxRows ? kMaxRows : kRows - 1)>(tile, rows);
  }
  MultiplyTile<kRows, kVectors>(tile);
  return kRows;
}

template <int kVectors = kMaxVectors>
void MultiplyPanel(Tile tile, int64_t rows) {
  if constexpr (kVectors > 1) {
    if (tile.columns <= (kVectors - 1) * kLanes) return MultiplyPanel<kVectors - 1>(tile, rows);
  }
  // What follows the panel arrives at an even pace. One tile alone reads in order, which the
  // hardware sees by itself.
  constexpr int64_t kBytesAcross = kVectors * sizeof(Vector);
  tile.upcoming = std::bit_cast<uintptr_t>(tile.panel);
  if (rows > kMaxRows) {
    tile.upcoming += tile.depth * kBytesAcross;
    tile.upcoming_step = std::min(CountOf(kBytesAcross * kMaxRows, rows), kCacheLine);
  }
  while (rows > 0) {
    // Two short tiles are faster than a full one and a row or two.
    const bool is_split = rows > kMaxRows && rows <= kMaxRows + 2;
    const int64_t done = MultiplyRows<kVectors>(tile, is_split ? CountOf(rows, 2) : rows);
    rows -= done;
    tile.left += done * tile.depth;
    tile.out += done * tile.row_step;
    if (tile.residual != nullptr) tile.residual += done * tile.row_step;
    tile.upcoming += tile.depth * tile.upcoming_step;
  }
}

struct Range {
  int64_t begin;
  int64_t end;
};

// A block of the left side stays in cache while the panels pass by.
void MultiplyBlock(const float* left, const PackedMatrix& right, const Epilogue& epilogue,
                   float* out, Range rows, Range panels) {
  // A recurrent layer reads its weights again at once. If they barely fit the cache, the part that
  // was read last is still there, so every other pass goes backwards.
  thread_local std::pair<const float*, bool> last_pass;
  const bool is_backwards = last_pass.first == right.panels.data() && !last_pass.second &&
                            rows.end - rows.begin <= kMaxRows;
  last_pass = {right.panels.data(), is_backwards};
  for (int64_t i = panels.begin; i < panels.end; ++i) {
    const int64_t panel = is_backwards ? panels.begin + panels.end - 1 - i : i;
    const int64_t column = panel * kPanelColumns;
    const int64_t at = rows.begin * right.columns + column;
    MultiplyPanel({.left = left + rows.begin * right.depth,
                   .panel = right.panels.data() + column * right.depth,
                   .scale = epilogue.scale == nullptr ? nullptr : epilogue.scale + column,
                   .bias = epilogue.bias == nullptr ? nullptr : epilogue.bias + column,
                   .residual = epilogue.residual == nullptr ? nullptr : epilogue.residual + at,
                   .out = out + at,
                   .depth = right.depth,
                   .columns = std::min(right.columns - column, kPanelColumns),
                   .row_step = right.columns,
                   .low = epilogue.low(),
                   .high = epilogue.high()},
                  rows.end - rows.begin);
  }
  if (!epilogue.needs_second_pass()) return;
  const int64_t begin = panels.begin * kPanelColumns;
  const int64_t count = std::min(panels.end * kPanelColumns, right.columns) - begin;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    float* const values = out + row * right.columns + begin;
    MapFloats(epilogue.activation, values, values, count);
  }
}

// With a small right side, blocks fit the first-level cache and the result is written in order.
int64_t RowsInBlock(const PackedMatrix& right) {
  constexpr int64_t kSmallRight = 64 << 10;
  const int64_t floats = std::ssize(right.panels) <= kSmallRight ? 8 << 10 : 128 << 10;
  return std::max<int64_t>(floats / std::max<int64_t>(right.depth, 64) / (2 * kMaxRows), 1) * 2 *
         kMaxRows;
}

}  // namespace

int64_t RoundColumns(int64_t columns) { return CountOf(columns, kLanes) * kLanes; }

void Pack(const StridedMatrix& matrix, float* out) {
  const auto [values, depth, columns, row_stride, column_stride] = matrix;
  for (int64_t first = 0; first < columns; first += kPanelColumns) {
    const int64_t count = std::min(columns - first, kPanelColumns);
    const int64_t width = RoundColumns(count);
    const float* const from = values + first * column_stride;
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < width && column_stride == 1; j += kLanes)
        Write(Read(from + k * row_stride + j, count - j), out + k * width + j);
      if (column_stride != 1 && count < width) Write(Splat(0), out + (k + 1) * width - kLanes);
    }
    if (column_stride != 1)
      CopyFloats(from, out, {depth, row_stride, width}, {count, column_stride, 1});
    out += depth * width;
  }
}

void Multiply(const float* left, int64_t rows, const PackedMatrix& right, const Epilogue& epilogue,
              float* out, const ThreadGroup& workers) {
  const int64_t block = RowsInBlock(right);
  const auto multiply = [&](Range some_rows, Range panels) {
    for (int64_t row = some_rows.begin; row < some_rows.end; row += block) {
      MultiplyBlock(left, right, epilogue, out, {row, std::min(row + block, some_rows.end)},
                    panels);
    }
  };
  // Each thread reads the whole of one side and its share of the other, which should be the larger.
  const int64_t panels = CountOf(right.columns, kPanelColumns);
  if (rows < right.columns &&
      (rows < 2 * kMaxRows || panels % workers.size() == 0 || panels > 8 * workers.size())) {
    workers.ParallelFor(panels,
                        [&](int64_t begin, int64_t end) { multiply({0, rows}, {begin, end}); });
  } else {
    workers.ParallelFor(rows,
                        [&](int64_t begin, int64_t end) { multiply({begin, end}, {0, panels}); });
  }
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(RoundColumns);
HWY_EXPORT(Pack);
HWY_EXPORT(Multiply);

int64_t PackedColumns(int64_t columns) { return HWY_DYNAMIC_DISPATCH(RoundColumns)(columns); }

PackedMatrix PackMatrix(const StridedMatrix& matrix, float* out) {
  HWY_DYNAMIC_DISPATCH(Pack)(matrix, out);
  return {{out, static_cast<size_t>(matrix.rows * PackedColumns(matrix.columns))},
          matrix.rows,
          matrix.columns};
}

absl::StatusOr<PackedMatrices> PackMatrices(const float* values, int64_t count, int64_t depth,
                                            int64_t columns, bool is_transposed,
                                            const ThreadGroup& workers) {
  ASSIGN_OR_RETURN(Tensor memory,
                   Tensor::Allocate(DType::kFloat, {count, depth, PackedColumns(columns)}));
  workers.ParallelFor(memory.size() > 0 ? count : 0, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      PackMatrix({values + i * depth * columns, depth, columns, is_transposed ? 1 : columns,
                  is_transposed ? depth : 1},
                 memory.mutable_values<float>().data() + i * depth * memory.dim(2));
    }
  });
  return PackedMatrices{std::move(memory), columns};
}

void MultiplyPacked(const float* left, int64_t rows, const PackedMatrix& right,
                    const Epilogue& epilogue, float* out, const ThreadGroup& workers) {
  HWY_DYNAMIC_DISPATCH(Multiply)(left, rows, right, epilogue, out, workers);
}

}  // namespace graphtap
#endif
