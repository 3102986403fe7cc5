// Projective transforms, with which Keras rotates, zooms, shears and shifts images.

#include <array>
#include <cmath>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/image/resizing.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// Says what lies beyond an image's edges.
enum class Beyond : uint8_t { kConstant, kNearest, kReflect, kWrap };

// Returns the point of an axis that a position stands for.
float FoldInto(float at, float size, Beyond beyond) {
  const float last = size - 1;
  if (beyond == Beyond::kConstant || (at >= 0 && at <= last)) return at;
  if (last == 0) return 0;
  if (beyond == Beyond::kWrap) {
    // TensorFlow counts the turns in lengths of size - 1, so far positions end up at an edge.
    at += size * (std::trunc(-at / last) + (at < 0 ? 1.0F : 0.0F));
  } else if (beyond == Beyond::kReflect) {
    at = std::fmod(at, 2 * size);
    if (at < 0) at = at < -size ? at + 2 * size : -at - 1;
    if (at >= size) at = 2 * size - at - 1;
  }
  return std::clamp(at, 0.0F, last);
}

struct Projection {
  // Writes the pixel at a point of one image.
  void Sample(const Tensor& images, int64_t image, float y, float x, double fill,
              double* out) const {
    const int64_t channels = images.dim(3);
    // This gives null outside the image.
    const auto pixel = [&](double row, double column) -> const double* {
      if (!(row >= 0 && row < static_cast<double>(images.dim(1)) && column >= 0 &&
            column < static_cast<double>(images.dim(2)))) {
        return nullptr;
      }
      const int64_t line = image * images.dim(1) + static_cast<int64_t>(row);
      return &images.values<double>()[(line * images.dim(2) + static_cast<int64_t>(column)) *
                                      channels];
    };
    if (!is_bilinear) {
      const double* const nearest = pixel(std::round(y), std::round(x));
      for (int64_t c = 0; c < channels; ++c) out[c] = nearest != nullptr ? nearest[c] : fill;
      return;
    }
    const float top = std::floor(y);
    const float left = std::floor(x);
    const std::array corners = {pixel(top, left), pixel(top, left + 1), pixel(top + 1, left),
                                pixel(top + 1, left + 1)};
    // Floats are blended in TensorFlow's order, because an integer result is then truncated.
    for (int64_t c = 0; c < channels; ++c) {
      const auto at = [&](int k) {
        return static_cast<float>(corners[k] != nullptr ? corners[k][c] : fill);
      };
      const auto across = [&](int k) { return (left + 1 - x) * at(k) + (x - left) * at(k + 1); };
      out[c] = (top + 1 - y) * across(0) + (y - top) * across(2);
    }
  }

  // The eight numbers of `matrix` take a point of the result to one of the image.
  void WriteRow(const Tensor& images, int64_t image, const float* matrix, int64_t row,
                int64_t width, double fill, double* out) const {
    const auto y = static_cast<float>(row);
    for (int64_t column = 0; column < width; ++column, out += images.dim(3)) {
      const auto x = static_cast<float>(column);
      const float depth = matrix[6] * x + matrix[7] * y + 1;
      if (depth == 0) {
        std::fill_n(out, images.dim(3), fill);
        continue;
      }
      const auto source = [&](const float* m, int64_t size) {
        return FoldInto((m[0] * x + m[1] * y + m[2]) / depth, static_cast<float>(size), beyond);
      };
      Sample(images, image, source(matrix + 3, images.dim(1)), source(matrix, images.dim(2)), fill,
             out);
    }
  }

  absl::Status Compute(KernelContext& context) const {
    const DType dtype = context.input(0).dtype();
    ASSIGN_OR_RETURN(const Resizing sizes, Resizing::Read(context.input(0), context.input(2)));
    const Tensor& matrices = context.input(1);
    if (matrices.shape() != Shape{1, 8} && matrices.shape() != Shape{sizes.shape[0], 8}) {
      return InvalidArgument("transforms must have shape [1,8] or [", sizes.shape[0], ",8], not ",
                             ShapeText(matrices.shape()));
    }
    Tensor fill = context.input_count() > 3 ? context.input(3) : Tensor::Scalar(0.0F);
    RETURN_IF_ERROR(CheckRank(fill, 0, "fill_value"));
    ASSIGN_OR_RETURN(fill, CastTo(fill, dtype));
    ASSIGN_OR_RETURN(fill, CastTo(fill, DType::kDouble));
    ASSIGN_OR_RETURN(const Tensor images, CastTo(context.input(0), DType::kDouble));
    ASSIGN_OR_RETURN(Tensor output, Tensor::Allocate(DType::kDouble, sizes.shape));
    for (int64_t line = 0; line < output.dim(0) * output.dim(1); ++line) {
      RETURN_IF_ERROR(context.CheckNotStopped());
      const int64_t image = line / output.dim(1);
      WriteRow(images, image, &matrices.values<float>()[8 * (image % matrices.dim(0))],
               line % output.dim(1), output.dim(2), fill.values<double>()[0],
               &output.mutable_values<double>()[line * output.dim(2) * output.dim(3)]);
    }
    return context.SetOutput(0, CastTo(output, dtype));
  }

  bool is_bilinear;
  Beyond beyond = Beyond::kConstant;
};

KernelOr CreateProjection(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string interpolation,
                   ReadChoice(setup.node, "interpolation", {"NEAREST", "BILINEAR"}));
  ASSIGN_OR_RETURN(const std::string mode,
                   ReadChoice(setup.node, "fill_mode", {"CONSTANT", "NEAREST", "REFLECT", "WRAP"}));
  Projection projection{interpolation == "BILINEAR"};
  if (mode == "NEAREST") projection.beyond = Beyond::kNearest;
  if (mode == "REFLECT") projection.beyond = Beyond::kReflect;
  if (mode == "WRAP") projection.beyond = Beyond::kWrap;
  return MakeKernel([projection](KernelContext& context) { return projection.Compute(context); });
}

}  // namespace

void RegisterProjectiveOp(Registry& registry) {
  for (const auto& [version, more_inputs] : {std::pair("V2", ""), {"V3", ", fill_value: float"}}) {
    registry.Add(
        PureOp(absl::StrCat("ImageProjectiveTransform", version,
                            "(images: dtype, transforms: float, output_shape: int32", more_inputs,
                            ") -> (transformed_images: dtype); interpolation: string, "
                            "fill_mode='CONSTANT'")),
        CreateProjection);
  }
}

}  // namespace graphtap
