// Samples an image at the points of a grid.

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/onnx/blend.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

constexpr int kMaxGridRank = 4;  // A cubic sample reads 4 pixels along each axis.

class GridSampler {
 public:
  static KernelOr Create(const KernelSetup& setup) {
    GridSampler sampler;
    ASSIGN_OR_RETURN(const std::string mode,
                     ReadChoice(setup.node, "mode", {"nearest", "linear", "cubic"}));
    ASSIGN_OR_RETURN(const std::string padding,
                     ReadChoice(setup.node, "padding_mode", {"zeros", "border", "reflection"}));
    ASSIGN_OR_RETURN(const std::string coordinates,
                     ReadChoice(setup.node, "coordinates", {"edges", "corners", "pixels"}));
    sampler.width_ = mode == "nearest" ? 1 : (mode == "linear" ? 2 : 4);
    sampler.repeats_border_ = padding == "border";
    sampler.reflects_ = padding == "reflection";
    sampler.aligns_corners_ = coordinates == "corners";
    sampler.is_in_pixels_ = coordinates == "pixels";
    return MakeKernel(sampler);
  }

  absl::Status operator()(KernelContext& context) const {
    const Tensor& image = context.input(0);
    ASSIGN_OR_RETURN(const Tensor grid, CastTo(context.input(1), DType::kDouble));
    const int rank = image.rank() - 2;
    if (rank < 1 || rank > kMaxGridRank || grid.rank() != image.rank() ||
        grid.dim(0) != image.dim(0) || grid.dim(-1) != rank)
      return InvalidArgument("the grid ", ShapeText(grid.shape()), " does not fit the image ",
                             ShapeText(image.shape()));
    const Shape extent = Dims(grid.shape(), 1, rank + 1);
    ASSIGN_OR_RETURN(const PixelBlender blender,
                     PixelBlender::Create(context, image.dim(0), extent));
    const int64_t plane = Product(extent);
    std::vector<WeightedPixel> pixels;
    std::vector<WeightedPixel> spare;
    for (int64_t point = 0; blender.has_work() && point < grid.size() / rank; ++point) {
      if (point % 4096 == 0) RETURN_IF_ERROR(context.CheckNotStopped());
      pixels.assign(1, {0, 1});
      // A point lists its coordinates from the last axis to the first.
      for (int axis = 0; axis < rank; ++axis) {
        const int64_t size = image.dim(2 + axis);
        spare.clear();
        for (const WeightedPixel& along :
             Neighbours(grid.values<double>()[(point + 1) * rank - 1 - axis], size)) {
          for (const WeightedPixel& pixel : pixels)
            spare.push_back({pixel.place * size + along.place, pixel.weight * along.weight});
        }
        pixels.swap(spare);
      }
      blender.Blend(point / plane, pixels, /*takes_largest=*/false, point / plane, point % plane);
    }
    return absl::OkStatus();
  }

 private:
  // Keys' cubic kernel, with the coefficient that ONNX fixes.
  static double CubicWeight(double distance) {
    constexpr double kA = -0.75;
    if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
    return kA * (((distance - 5) * distance + 8) * distance - 4);
  }

  // Returns the pixels along one axis that a coordinate lies among.
  absl::InlinedVector<WeightedPixel, 4> Neighbours(double coordinate, int64_t size) const {
    const auto length = static_cast<double>(size);
    double at =
        aligns_corners_ ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    if (is_in_pixels_) at = coordinate;
    const int64_t period = std::max<int64_t>(aligns_corners_ ? 2 * size - 2 : 2 * size, 1);
    // Both keep the pixels that it means, and make it small enough for an integer.
    at = reflects_ ? std::fmod(at, static_cast<double>(period)) : std::clamp(at, -4.0, length + 3);
    if (std::isnan(at)) return {{0, at}};
    const int64_t first =
        width_ == 1 ? std::llrint(at) : std::llround(std::floor(at)) + 1 - width_ / 2;
    absl::InlinedVector<WeightedPixel, 4> found;
    for (int64_t place = first; place < first + width_; ++place) {
      const double distance = std::abs(static_cast<double>(place) - at);
      const double weight = width_ == 1 ? 1 : (width_ == 2 ? 1 - distance : CubicWeight(distance));
      if (reflects_) {
        const int64_t phase = (place % period + period) % period;
        found.push_back(
            {phase < size ? phase : period - phase - (aligns_corners_ ? 0 : 1), weight});
      } else if (repeats_border_ || (place >= 0 && place < size)) {
        found.push_back({std::clamp<int64_t>(place, 0, size - 1), weight});
      }
    }
    return found;
  }

  int width_ = 2;
  bool repeats_border_ = false;
  bool reflects_ = false;
  bool aligns_corners_ = false;
  bool is_in_pixels_ = false;
};

// Gives a row for each pixel of an image, with its coordinates from -1 to 1 and then a 1.
absl::Status GridPoints(KernelContext& context, bool aligns_corners) {
  ASSIGN_OR_RETURN(const Shape sizes, ReadVector(context.input(0), "size"));
  const Shape extent = Dims(sizes, 2);
  ASSIGN_OR_RETURN(const int64_t count, CountElements(extent));
  ASSIGN_OR_RETURN(Tensor* const output,
                   context.AllocateOutput(0, {count, std::ssize(extent) + 1}));
  double* next = output->mutable_values<double>().data();
  Shape index(extent.size());
  for (int64_t point = 0; point < count; ++point, Advance(index, extent)) {
    for (size_t axis = extent.size(); axis-- > 0;) {
      const auto at = static_cast<double>(index[axis]);
      const auto length = static_cast<double>(extent[axis]);
      *next++ = (aligns_corners ? 2 * at / std::max(length - 1, 1.0) : (2 * at + 1) / length) - 1;
    }
    *next++ = 1;
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterGridOps(Registry& registry) {
  registry.Add(PureOp("_GridPoints(size: int64) -> (points: double); align_corners=false"),
               WithAttrs(GridPoints, "align_corners"));
  registry.Add(PureOp("_GridSample(image: T, grid: Tgrid) -> (output: T); mode='linear', "
                      "padding_mode='zeros', coordinates='edges'"),
               GridSampler::Create);
}

}  // namespace graphtap
