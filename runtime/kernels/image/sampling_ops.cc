// Resizing in which a new pixel comes from its nearest one or four old ones.

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/metered_vector.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/image/resizing.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

absl::StatusOr<Indices> NearestPixels(Extent extent, Anchor anchor) {
  ASSIGN_OR_RETURN(Indices pixels, Indices::Zeros({extent.to}));
  const float shift = anchor == Anchor::kEdges ? 0.5F : 0.0F;
  for (int64_t i = 0; i < extent.to; ++i) {
    const float at = (static_cast<float>(i) + shift) * extent.scale(anchor);
    pixels.mutable_data()[i] =
        extent.Clamp(anchor == Anchor::kCorners ? std::round(at) : std::floor(at));
  }
  return pixels;
}

absl::StatusOr<Tensor> ResizeNearest(const Tensor& images, const Resizing& resizing,
                                     Anchor anchor) {
  ASSIGN_OR_RETURN(const Indices rows, NearestPixels(resizing.height, anchor));
  ASSIGN_OR_RETURN(const Indices columns, NearestPixels(resizing.width, anchor));
  // Whole rows are cheap to copy, so pick the columns while there are fewer rows.
  const bool grows = resizing.height.to > resizing.height.from;
  ASSIGN_OR_RETURN(const Tensor half,
                   grows ? Gathered(images, columns, 2) : Gathered(images, rows, 1));
  return grows ? Gathered(half, rows, 1) : Gathered(half, columns, 2);
}

// A point between two old rows or columns.
struct Sample {
  static Sample At(float position, Extent extent) {
    const float whole = std::floor(position);
    return {extent.Clamp(whole), extent.Clamp(std::ceil(position)), position - whole};
  }

  int64_t before = -1;  // This is negative outside the image.
  int64_t after = -1;
  float fraction = 0;
};

// The points at which an image is sampled.
struct Grid {
  absl::Status Resize(const Resizing& resizing) {
    RETURN_IF_ERROR(rows.Resize(resizing.height.to));
    return columns.Resize(resizing.width.to);
  }

  // Writes image `to` of `output` from image `from` of `images`.
  void Interpolate(const Tensor& images, int64_t from, float outside, Tensor& output,
                   int64_t to) const {
    const int64_t channels = images.dim(3);
    const int64_t line = images.dim(2) * channels;
    const float* const image = images.values<float>().data() + from * images.dim(1) * line;
    float* pixel = output.mutable_values<float>().data() + to * Product(output.shape(), 1);
    for (const Sample y : rows.items()) {
      for (const Sample x : columns.items()) {
        if (y.before < 0 || x.before < 0) {
          pixel = std::fill_n(pixel, channels, outside);
          continue;
        }
        const auto blend = [](float a, float b, float fraction) { return a + (b - a) * fraction; };
        const auto across = [&](int64_t at) {
          return blend(image[at + x.before * channels], image[at + x.after * channels], x.fraction);
        };
        for (int64_t c = 0; c < channels; ++c) {
          *pixel++ = blend(across(y.before * line + c), across(y.after * line + c), y.fraction);
        }
      }
    }
  }

  MeteredVector<Sample> rows;
  MeteredVector<Sample> columns;
};

absl::StatusOr<Tensor> ResizeBilinear(const Tensor& given, const Resizing& resizing,
                                      Anchor anchor) {
  ASSIGN_OR_RETURN(Tensor images, CastTo(given, DType::kFloat));
  if (resizing.shape == images.shape()) return images;
  ASSIGN_OR_RETURN(Tensor output, Tensor::Allocate(DType::kFloat, resizing.shape));
  Grid grid;
  RETURN_IF_ERROR(grid.Resize(resizing));
  const auto spread = [&](Extent extent, std::span<Sample> samples) {
    for (int64_t i = 0; i < extent.to; ++i)
      samples[i] = Sample::At(extent.Source(i, anchor), extent);
  };
  spread(resizing.height, grid.rows.items());
  spread(resizing.width, grid.columns.items());
  for (int64_t i = 0; i < images.dim(0); ++i) grid.Interpolate(images, i, 0, output, i);
  return output;
}

// `begin` and `end` are fractions of the old extent.
void SpreadOver(float begin, float end, Extent extent, bool is_nearest, std::span<Sample> samples) {
  const auto last = static_cast<float>(extent.from - 1);
  const float step = (end - begin) * last / static_cast<float>(extent.to - 1);
  for (int64_t i = 0; i < extent.to; ++i) {
    const float at =
        extent.to > 1 ? begin * last + static_cast<float>(i) * step : 0.5F * (begin + end) * last;
    const bool is_inside = at >= 0 && at <= last;
    samples[i] = is_inside ? Sample::At(is_nearest ? std::round(at) : at, extent) : Sample();
  }
}

absl::Status CropAndResize(KernelContext& context, bool is_nearest, float outside) {
  ASSIGN_OR_RETURN(Resizing resizing, Resizing::Read(context.input(0), context.input(3)));
  const std::span<const float> boxes = context.input(1).values<float>();
  const std::span<const int32_t> sources = context.input(2).values<int32_t>();
  const int64_t count = resizing.shape[0] = std::ssize(sources);
  if (count == 0 && boxes.empty()) return context.AllocateOutput(0, resizing.shape).status();
  if (context.input(1).shape() != Shape{count, 4} || context.input(2).rank() != 1) {
    return InvalidArgument("boxes and box_ind must have shapes [n,4] and [n], not ",
                           ShapeText(context.input(1).shape()), " and ",
                           ShapeText(context.input(2).shape()));
  }
  if (!std::ranges::all_of(boxes, [](float edge) { return std::isfinite(edge); })) {
    return InvalidArgument("Boxes contains at least one element that is not finite");
  }
  ASSIGN_OR_RETURN(const Tensor images, CastTo(context.input(0), DType::kFloat));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, resizing.shape));
  Grid grid;
  RETURN_IF_ERROR(grid.Resize(resizing));
  for (int64_t i = 0; i < count; ++i) {
    if (sources[i] < 0 || sources[i] >= images.dim(0)) {
      return absl::OutOfRangeError("box_index has values outside [0, batch_size)");
    }
    const float* const box = &boxes[4 * i];
    SpreadOver(box[0], box[2], resizing.height, is_nearest, grid.rows.items());
    SpreadOver(box[1], box[3], resizing.width, is_nearest, grid.columns.items());
    grid.Interpolate(images, sources[i], outside, *output, i);
  }
  return absl::OkStatus();
}

KernelOr CreateCropAndResize(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string method,
                   ReadChoice(setup.node, "method", {"bilinear", "nearest"}));
  const auto outside = setup.node.Get<float>("extrapolation_value");
  return MakeKernel([is_nearest = method == "nearest", outside](KernelContext& context) {
    return CropAndResize(context, is_nearest, outside);
  });
}

}  // namespace

void RegisterSamplingOps(Registry& registry) {
  registry.Add(PureOp("ResizeNearestNeighbor(images: T, size: int32) -> (resized_images: T); "
                      "align_corners=false, half_pixel_centers=false"),
               ResizeKernel(ResizeNearest));
  registry.Add(PureOp("ResizeBilinear(images: T, size: int32) -> (resized_images: float); "
                      "align_corners=false, half_pixel_centers=false"),
               ResizeKernel(ResizeBilinear));
  registry.Add(PureOp("CropAndResize(image: T, boxes: float, box_ind: int32, crop_size: int32) -> "
                      "(crops: float); method='bilinear', extrapolation_value=0.0"),
               CreateCropAndResize);
}

}  // namespace graphtap
