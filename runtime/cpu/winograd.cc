#include "runtime/cpu/winograd.h"

#include "base/status.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/winograd.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {
namespace {

// A tile's 4x4 inputs become 16 points. Each point has a plane, which is a matrix with a row for
// each tile, and the convolution is a matrix product in each plane.
constexpr int kPoints = 16;

struct Planes {
  float* Row(int64_t point, int64_t tile) const { return first + point * step + tile * columns; }

  float* first;
  int64_t step;
  int64_t columns;
};

// A cache line is added, so that the planes do not all fall into the same sets of the cache.
int64_t PlaneStep(int64_t tiles, int64_t columns) { return (tiles * columns + 31) / 16 * 16; }

int64_t TilesAlong(const WindowAxis& axis) { return (axis.output + 1) / 2; }

// The planes of a batch should stay in the cache, but the whole filter is read for each batch.
constexpr int64_t kTilesInBatch = 54;

// A tile's first output pixel.
struct Corner {
  Corner(const Window& window, int64_t tile) {
    const auto across = std::div(tile, TilesAlong(window.axes[2]));
    const auto down = std::div(across.quot, TilesAlong(window.axes[1]));
    image = down.quot;
    y = 2 * down.rem;
    x = 2 * across.rem;
  }

  int64_t image;
  int64_t y;
  int64_t x;
};

HWY_INLINE void TransformFour(Vector& a, Vector& b, Vector& c, Vector& d) {
  a = a - c;
  d = b - d;
  const Vector sum = b + c;
  c = c - b;
  b = sum;
}

void TransformInput(const Window& window, const float* input, Corner corner, const Planes planes,
                    int64_t row) {
  const auto& [depth, height, width] = window.axes;
  const int64_t channels = window.channels;
  const float* pixels[kPoints];
  for (int point = 0; point < kPoints; ++point) {
    const int64_t y = height.Origin(corner.y) + point / 4;
    const int64_t x = width.Origin(corner.x) + point % 4;
    const bool is_inside = y >= 0 && y < height.input && x >= 0 && x < width.input;
    pixels[point] = is_inside
                        ? input + ((corner.image * height.input + y) * width.input + x) * channels
                        : nullptr;
  }
  const auto transform = [&](int64_t channel, int64_t count) HWY_ATTR
      __attribute__((always_inline)) {
        Vector d[kPoints];
#pragma GCC unroll 16
        for (int point = 0; point < kPoints; ++point)
          d[point] = pixels[point] == nullptr ? Splat(0) : Read(pixels[point] + channel, count);
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) TransformFour(d[i], d[4 + i], d[8 + i], d[12 + i]);
#pragma GCC unroll 4
        for (int i = 0; i < kPoints; i += 4) TransformFour(d[i], d[i + 1], d[i + 2], d[i + 3]);
#pragma GCC unroll 16
        for (int point = 0; point < kPoints; ++point)
          Write(d[point], planes.Row(point, row) + channel, count);
      };
  int64_t channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes) transform(channel, kLanes);
  if (channel < channels) transform(channel, channels - channel);
}

void TransformOutput(const Window& window, const Planes planes, int64_t row, Corner corner,
                     const Epilogue epilogue, float* out) {
  const auto& [depth, height, width] = window.axes;
  const int64_t channels = window.output_channels;
  const Vector low = Splat(epilogue.low());
  const Vector high = Splat(epilogue.high());
  int64_t places[4];  // A place is -1 past the edge.
  for (int i = 0; i < 4; ++i) {
    const int64_t y = corner.y + i / 2;
    const int64_t x = corner.x + i % 2;
    const bool is_inside = y < height.output && x < width.output;
    places[i] = is_inside ? ((corner.image * height.output + y) * width.output + x) * channels : -1;
  }
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const int64_t count = channels - channel;
    Vector rows[2][4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      // Whole vectors can be read, because a plane has room after its last row.
      const Vector second = Read(planes.Row(4 + i, row) + channel);
      const Vector third = Read(planes.Row(8 + i, row) + channel);
      rows[0][i] = Read(planes.Row(i, row) + channel) + second + third;
      rows[1][i] = second - third - Read(planes.Row(12 + i, row) + channel);
    }
    const Vector scale =
        epilogue.scale == nullptr ? Splat(1) : Read(epilogue.scale + channel, count);
    const Vector bias = epilogue.bias == nullptr ? Splat(0) : Read(epilogue.bias + channel, count);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      if (places[i] < 0) continue;
      const Vector* const m = rows[i / 2];
      Vector sum = hn::MulAdd(i % 2 == 0 ? m[0] + m[1] + m[2] : m[1] - m[2] - m[3], scale, bias);
      if (epilogue.residual != nullptr) sum += Read(epilogue.residual + places[i] + channel, count);
      Write(Clamp(sum, low, high), out + places[i] + channel, count);
    }
  }
  if (!epilogue.needs_second_pass()) return;
  for (const int64_t place : places) {
    if (place >= 0) MapFloats(epilogue.activation, out + place, out + place, channels);
  }
}

}  // namespace

absl::Status Convolve(const Window& window, const float* input, const PackedMatrices& filter,
                      const Epilogue& epilogue, float* out, const ThreadGroup& workers) {
  const int64_t tiles = window.batch * TilesAlong(window.axes[1]) * TilesAlong(window.axes[2]);
  const int64_t batch = std::min(kTilesInBatch, tiles);
  const int64_t input_step = PlaneStep(batch, window.channels);
  const int64_t output_step = PlaneStep(batch, window.output_channels);
  // The threads share one batch if that is all there is, so that each reads a part of the filter.
  const bool is_one_batch = tiles == batch;
  ASSIGN_OR_RETURN(Tensor scratch,
                   Tensor::Allocate(DType::kFloat, {is_one_batch ? 1 : workers.size(),
                                                    kPoints * (input_step + output_step)}));
  const auto run_batch = [&](int64_t first, int64_t count, int thread_index,
                             const ThreadGroup& inner_workers) {
    float* const memory = scratch.mutable_values<float>().data() + thread_index * scratch.dim(1);
    const Planes inputs{memory, input_step, window.channels};
    const Planes sums{memory + kPoints * input_step, output_step, window.output_channels};
    inner_workers.ParallelFor(count, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        TransformInput(window, input, {window, first + i}, inputs, i);
    });
    inner_workers.ParallelFor(kPoints, [&](int64_t begin, int64_t end) {
      for (int64_t point = begin; point < end; ++point)
        MultiplyPacked(inputs.Row(point, 0), count, filter.matrix(point), {}, sums.Row(point, 0),
                       {});
    });
    inner_workers.ParallelFor(count, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        TransformOutput(window, sums, i, {window, first + i}, epilogue, out);
    });
  };
  if (is_one_batch) {
    run_batch(0, tiles, 0, workers);
    return absl::OkStatus();
  }
  workers.ParallelForWithThreadIndex(tiles, [&](int64_t begin, int64_t end, int thread_index) {
    for (; begin < end; begin += batch)
      run_batch(begin, std::min(batch, end - begin), thread_index, {});
  });
  return absl::OkStatus();
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(Convolve);

bool SuitsWinograd(const Window& window) {
  constexpr int64_t kEnough = 32;
  const auto fits = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output > 1;
  };
  return window.rank == 2 && window.groups == 1 && std::ranges::all_of(window.used_axes(), fits) &&
         std::min({window.channels, window.output_channels, window.output_pixels()}) >= kEnough;
}

absl::StatusOr<PackedMatrices> TransformFilter(const Tensor& filter) {
  constexpr float kShares[4][3] = {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}};
  const int64_t size = filter.dim(2) * filter.dim(3);
  PackedMatrices all{{}, filter.dim(3)};
  // Only one plane is held at a time, as all 16 would add much to a large model's peak memory.
  std::vector<float> plane;
  for (int point = 0; point < 16; ++point) {
    plane.assign(size, 0);
    for (int position = 0; position < 9; ++position) {
      const float share = kShares[point / 4][position / 3] * kShares[point % 4][position % 3];
      const float* const weights = filter.values<float>().data() + position * size;
      for (int64_t i = 0; share != 0 && i < size; ++i) plane[i] += share * weights[i];
    }
    ASSIGN_OR_RETURN(
        const PackedMatrices one,
        PackMatrices(plane.data(), 1, filter.dim(2), filter.dim(3), /*is_transposed=*/false));
    if (point == 0) {
      ASSIGN_OR_RETURN(all.memory,
                       Tensor::Allocate(DType::kFloat, {16, one.memory.dim(1), one.memory.dim(2)}));
    }
    std::ranges::copy(one.memory.values<float>(),
                      &all.memory.mutable_values<float>()[point * one.memory.size()]);
  }
  return all;
}

absl::Status ConvolveByWinograd(const Window& window, const float* input,
                                const PackedMatrices& filter, const Epilogue& epilogue, float* out,
                                const ThreadGroup& workers) {
  return HWY_DYNAMIC_DISPATCH(Convolve)(window, input, filter, epilogue, out, workers);
}

}  // namespace graphtap
#endif
