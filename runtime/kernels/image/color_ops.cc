// Ops that change an image's colours. They work in doubles, so that each is compiled once.

#include <array>
#include <cmath>

#include <absl/functional/function_ref.h>

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

using Color = std::array<double, 3>;

// Returns the hue from 0 to 1, the saturation and the value.
Color ToHsv(const Color& rgb) {
  const auto [red, green, blue] = rgb;
  const double top = std::ranges::max(rgb);
  const double range = top - std::ranges::min(rgb);
  // Comparisons pass over a NaN, which must not be lost.
  if (std::isnan(red + green + blue)) return {NAN, NAN, NAN};
  if (range == 0) return {0, 0, top};
  double sixths = 0;
  if (red == top) {
    sixths = (green - blue) / range + (green < blue ? 6 : 0);
  } else {
    sixths = green == top ? 2 + (blue - red) / range : 4 + (red - green) / range;
  }
  return {sixths / 6, top > 0 ? range / top : 0, top};
}

// Returns the colour of that hue whose channels reach from `bottom` to `top`.
Color WithHue(double hue, double bottom, double top) {
  const auto level = [&](double share) {
    return bottom + (top - bottom) * std::clamp(share, 0.0, 1.0);
  };
  const double sixths = 6 * hue;
  return {level(std::abs(sixths - 3) - 1), level(2 - std::abs(sixths - 2)),
          level(2 - std::abs(sixths - 4))};
}

Color ToRgb(const Color& hsv) { return WithHue(hsv[0], hsv[2] * (1 - hsv[1]), hsv[2]); }

// Returns input 0 as doubles that the caller may change.
absl::StatusOr<Tensor> WidePixels(const KernelContext& context, int min_rank) {
  const Tensor& images = context.input(0);
  if (!IsOneOf(kFloatTypes, images.dtype())) return NoKernelFor(images.dtype());
  RETURN_IF_ERROR(CheckMinRank(images, min_rank, "images"));
  return images.dtype() == DType::kDouble ? Cloned(images) : CastTo(images, DType::kDouble);
}

absl::Status SetPixels(KernelContext& context, const Tensor& wide) {
  return context.SetOutput(0, CastTo(wide, context.node().outputs[0].dtype));
}

absl::Status MapColors(KernelContext& context, absl::FunctionRef<Color(const Color&)> map) {
  ASSIGN_OR_RETURN(Tensor images, WidePixels(context, 1));
  if (images.dim(-1) != 3) {
    return InvalidArgument("images must have 3 channels, not shape ", ShapeText(images.shape()));
  }
  const std::span<double> values = images.mutable_values<double>();
  for (size_t i = 0; i < values.size(); i += 3) {
    std::ranges::copy(map({values[i], values[i + 1], values[i + 2]}), &values[i]);
  }
  return SetPixels(context, images);
}

absl::StatusOr<double> ReadAmount(const KernelContext& context, absl::string_view what) {
  RETURN_IF_ERROR(CheckRank(context.input(1), 0, what));
  return context.input(1).values<float>()[0];
}

absl::Status AdjustHue(KernelContext& context) {
  ASSIGN_OR_RETURN(const double delta, ReadAmount(context, "delta"));
  return MapColors(context, [&](const Color& rgb) {
    const double hue = ToHsv(rgb)[0] + delta;
    return WithHue(hue - std::floor(hue), std::ranges::min(rgb), std::ranges::max(rgb));
  });
}

absl::Status AdjustSaturation(KernelContext& context) {
  ASSIGN_OR_RETURN(const double scale, ReadAmount(context, "scale"));
  return MapColors(context, [&](const Color& rgb) {
    const auto [hue, saturation, value] = ToHsv(rgb);
    return ToRgb({hue, std::clamp(saturation * scale, 0.0, 1.0), value});
  });
}

// Each channel of each image is spread about its own mean.
absl::Status AdjustContrast(KernelContext& context) {
  ASSIGN_OR_RETURN(const double factor, ReadAmount(context, "contrast_factor"));
  ASSIGN_OR_RETURN(Tensor images, WidePixels(context, 3));
  const std::span<double> values = images.mutable_values<double>();
  const int64_t channels = images.dim(-1);
  const int64_t size = Product(images.shape(), images.rank() - 3);
  for (int64_t start = 0; start < images.size(); start += size) {
    const auto pixels = static_cast<double>(images.dim(-3) * images.dim(-2));
    for (int64_t first = start; first < start + channels; ++first) {
      double sum = 0;
      for (int64_t i = first; i < start + size; i += channels) sum += values[i];
      const double mean = sum / pixels;
      for (int64_t i = first; i < start + size; i += channels) {
        values[i] = (values[i] - mean) * factor + mean;
      }
    }
  }
  return SetPixels(context, images);
}

// Returns a row for each colour: the op's own, or else TensorFlow's ten.
absl::StatusOr<Tensor> BoxColors(const KernelContext& context, int64_t channels) {
  Tensor colors = context.input_count() > 2 ? context.input(2) : Tensor();
  if (colors.size() == 0) {
    // clang-format off
    colors = Tensor::Of<float>({10, 4}, {
        1, 1, 0, 1,      0, 0, 1, 1,    1, 0, 0, 1,    0, 1, 0, 1,  0.5, 0, 0.5, 1,
        0.5, 0.5, 0, 1,  0.5, 0, 0, 1,  0, 0, 0.5, 1,  0, 1, 1, 1,  1, 0, 1, 1});
    // clang-format on
  }
  if (colors.rank() == 2 && colors.dim(1) >= channels) return colors;
  return InvalidArgument("colors of shape ", ShapeText(colors.shape()), " do not suit images of ",
                         channels, " channels");
}

// `box` has the top, the left, the bottom and the right, as fractions of the image.
void DrawBox(const float* box, const float* color, int64_t image, Tensor& images) {
  const int64_t height = images.dim(1);
  const int64_t width = images.dim(2);
  // An edge outside the image, or at NaN, is moved to just outside it.
  const auto edge = [&](int k, int64_t size) {
    const float at = box[k] * static_cast<float>(size - 1);
    return static_cast<int64_t>(std::fmin(std::fmax(at, -1.0F), static_cast<float>(size)));
  };
  const std::array edges = {edge(0, height), edge(1, width), edge(2, height), edge(3, width)};
  if (edges[0] > edges[2] || edges[1] > edges[3]) return;
  const auto paint = [&](int64_t y, int64_t x) {
    if (y < 0 || y >= height || x < 0 || x >= width) return;
    const int64_t pixel = (image * height + y) * width + x;
    std::copy_n(color, images.dim(3), &images.mutable_values<double>()[pixel * images.dim(3)]);
  };
  for (const int side : {0, 2}) {
    for (int64_t x = edges[1]; x <= edges[3]; ++x) paint(edges[side], x);
    for (int64_t y = edges[0]; y <= edges[2]; ++y) paint(y, edges[side + 1]);
  }
}

absl::Status DrawBoundingBoxes(KernelContext& context) {
  RETURN_IF_ERROR(CheckRank(context.input(0), 4, "images"));
  ASSIGN_OR_RETURN(Tensor images, WidePixels(context, 4));
  const Tensor& boxes = context.input(1);
  if (boxes.rank() != 3 || boxes.dim(0) != images.dim(0) || boxes.dim(2) != 4) {
    return InvalidArgument("boxes must have shape [", images.dim(0), ",n,4], not ",
                           ShapeText(boxes.shape()));
  }
  ASSIGN_OR_RETURN(const Tensor colors, BoxColors(context, images.dim(3)));
  for (int64_t i = 0; images.size() > 0 && i < boxes.size() / 4; ++i) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    const int64_t color = i % boxes.dim(1) % colors.dim(0);
    DrawBox(&boxes.values<float>()[4 * i], &colors.values<float>()[color * colors.dim(1)],
            i / boxes.dim(1), images);
  }
  return SetPixels(context, images);
}

}  // namespace

void RegisterColorOps(Registry& registry) {
  const auto add = [&](const char* head, absl::Status (*compute)(KernelContext&)) {
    registry.Add(PureOp(absl::StrCat(head, " -> (output: T); T=float")), Stateless(compute));
  };
  add("RGBToHSV(images: T)", [](KernelContext& context) { return MapColors(context, ToHsv); });
  add("HSVToRGB(images: T)", [](KernelContext& context) { return MapColors(context, ToRgb); });
  add("AdjustHue(images: T, delta: float)", AdjustHue);
  add("AdjustSaturation(images: T, scale: float)", AdjustSaturation);
  add("AdjustContrastv2(images: T, contrast_factor: float)", AdjustContrast);
  add("DrawBoundingBoxes(images: T, boxes: float)", DrawBoundingBoxes);
  add("DrawBoundingBoxesV2(images: T, boxes: float, colors: float)", DrawBoundingBoxes);
}

}  // namespace graphtap
