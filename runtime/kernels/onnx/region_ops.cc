// Pools regions of interest into a fixed number of bins each.

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/onnx/blend.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

constexpr float kMaxSamplesAlongABin = 1024;

absl::StatusOr<Tensor> ReadRegions(const KernelContext& context, int64_t columns) {
  RETURN_IF_ERROR(CheckRank(context.input(0), 4, "the image"));
  const Tensor& regions = context.input(1);
  if (regions.rank() == 2 && regions.dim(1) == columns) return CastTo(regions, DType::kFloat);
  return InvalidArgument("the regions must have shape [n,", columns, "], not ",
                         ShapeText(regions.shape()));
}

// One axis of a region of RoiAlign. These are floats, so that they round as in PyTorch.
struct AlignedAxis {
  bool is_usable() const {
    return std::isfinite(start) && std::isfinite(bin_size) && samples <= kMaxSamplesAlongABin;
  }

  // Returns the two pixels around a sample. One that lies outside the image has no weight.
  std::array<WeightedPixel, 2> Around(int64_t bin, int64_t sample) const {
    float at = start + static_cast<float>(bin) * bin_size +
               (static_cast<float>(sample) + 0.5F) * bin_size / samples;
    if (!(at >= -1 && at <= static_cast<float>(size))) return {};
    at = std::clamp(at, 0.0F, static_cast<float>(size - 1));
    const int64_t low = std::min(static_cast<int64_t>(at), size - 1);
    const double share = at - static_cast<float>(low);
    return {{{low, 1 - share}, {std::min(low + 1, size - 1), share}}};
  }

  int64_t size;
  float start;
  float bin_size;
  float samples;
};

void ListSamples(const AlignedAxis& down, const AlignedAxis& across, int64_t row, int64_t column,
                 bool averages, std::vector<WeightedPixel>& pixels) {
  const double share = averages ? 1.0 / (down.samples * across.samples) : 1;
  pixels.clear();
  for (int64_t i = 0; i < std::llround(down.samples); ++i) {
    for (int64_t j = 0; j < std::llround(across.samples); ++j) {
      for (const WeightedPixel& y : down.Around(row, i)) {
        for (const WeightedPixel& x : across.Around(column, j))
          pixels.push_back({y.place * across.size + x.place, y.weight * x.weight * share});
      }
    }
  }
}

absl::Status RoiAlign(KernelContext& context, const std::string& mode, int64_t rows,
                      int64_t columns, int64_t sampling_ratio, float scale, bool is_half_pixel) {
  if (mode != "avg" && mode != "max") return InvalidArgument("there is no mode '", mode, "'");
  ASSIGN_OR_RETURN(const Tensor regions, ReadRegions(context, 4));
  const Tensor& image = context.input(0);
  ASSIGN_OR_RETURN(const Indices sources, Indices::Read(context.input(2), 1, "batch_indices"));
  RETURN_IF_ERROR(CheckStartsWith(regions, sources.shape(), "batch_indices"));
  RETURN_IF_ERROR(sources.CheckAllBelow(image.dim(0), "batch_indices"));
  ASSIGN_OR_RETURN(const PixelBlender blender,
                   PixelBlender::Create(context, sources.size(), {rows, columns}));
  std::vector<WeightedPixel> pixels;
  for (int64_t region = 0; blender.has_work() && region < sources.size(); ++region) {
    const auto axis = [&](int64_t corner, int64_t size, int64_t bins) {
      const float* const ends = &regions.values<float>()[4 * region + corner];
      const float start = ends[0] * scale - (is_half_pixel ? 0.5F : 0);
      const float length = ends[2] * scale - (is_half_pixel ? 0.5F : 0) - start;
      const float bin_size =
          (is_half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
      return AlignedAxis{size, start, bin_size,
                         sampling_ratio > 0 ? static_cast<float>(sampling_ratio)
                                            : std::max(std::ceil(bin_size), 0.0F)};
    };
    const AlignedAxis down = axis(1, image.dim(2), rows);
    const AlignedAxis across = axis(0, image.dim(3), columns);
    if (!down.is_usable() || !across.is_usable())
      return InvalidArgument("region ", region, " is not finite, or needs over ",
                             kMaxSamplesAlongABin, " samples along a bin");
    for (int64_t bin = 0; bin < rows * columns; ++bin) {
      RETURN_IF_ERROR(context.CheckNotStopped());
      ListSamples(down, across, bin / columns, bin % columns, mode == "avg", pixels);
      blender.Blend(sources[region], pixels, mode == "max", region, bin);
    }
  }
  return absl::OkStatus();
}

// Each region has the number of its image, and then its corners, which are rounded to pixels.
absl::Status MaxRoiPool(KernelContext& context, const std::vector<int64_t>& bins, float scale) {
  if (bins.size() != 2) return InvalidArgument("pooled_shape must have 2 sizes, not ", bins.size());
  ASSIGN_OR_RETURN(const Tensor regions, ReadRegions(context, 5));
  const Tensor& image = context.input(0);
  ASSIGN_OR_RETURN(const PixelBlender blender,
                   PixelBlender::Create(context, regions.dim(0), {bins[0], bins[1]}));
  std::vector<WeightedPixel> pixels;
  for (int64_t region = 0; blender.has_work() && region < regions.dim(0); ++region) {
    const float* const given = &regions.values<float>()[5 * region];
    if (!(given[0] >= 0 && given[0] < static_cast<double>(image.dim(0))))
      return InvalidArgument("region ", region, " is in image ", given[0], ", and there are ",
                             image.dim(0));
    const auto span = [&](int axis, int64_t bin) {
      const float start = std::round(given[2 - axis] * scale);
      const float each = std::max(std::round(given[4 - axis] * scale) - start + 1, 1.0F) /
                         static_cast<float>(bins[axis]);
      const auto inside = [&](float at) {
        return at > 0 ? std::llround(std::min<double>(at, static_cast<double>(image.dim(2 + axis))))
                      : 0;
      };
      return std::pair(inside(start + std::floor(static_cast<float>(bin) * each)),
                       inside(start + std::ceil(static_cast<float>(bin + 1) * each)));
    };
    for (int64_t bin = 0; bin < bins[0] * bins[1]; ++bin) {
      RETURN_IF_ERROR(context.CheckNotStopped());
      const auto [top, bottom] = span(0, bin / bins[1]);
      const auto [left, right] = span(1, bin % bins[1]);
      pixels.clear();
      for (int64_t y = top; y < bottom; ++y) {
        for (int64_t x = left; x < right; ++x) pixels.push_back({y * image.dim(3) + x, 1});
      }
      blender.Blend(static_cast<int64_t>(given[0]), pixels, /*takes_largest=*/true, region, bin);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterRegionOps(Registry& registry) {
  registry.Add(PureOp("_MaxRoiPool(image: T, regions: T) -> (output: T); pooled_shape: ints, "
                      "spatial_scale=1.0"),
               WithAttrs(MaxRoiPool, "pooled_shape", "spatial_scale"));
  registry.Add(
      PureOp(
          "_RoiAlign(image: T, regions: T, batch_indices: int64) -> (output: T); mode='avg', "
          "output_height=1, output_width=1, sampling_ratio=0, spatial_scale=1.0, half_pixel=true"),
      WithAttrs(RoiAlign, "mode", "output_height", "output_width", "sampling_ratio",
                "spatial_scale", "half_pixel"));
}

}  // namespace graphtap
