// Maximum and average pooling, and their gradients. Padding never counts.

#include "base/status.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/cpu/window_loops.h"
#include "runtime/graph/hints.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/largest.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/kernels/nn/window_attrs.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// Returns `image` with the lowest number of its original dtype in place of each NaN and -inf.
absl::StatusOr<Tensor> WithOnlyNumbers(const Tensor& image, DType dtype) {
  ASSIGN_OR_RETURN(Tensor result, Cloned(image));
  Dispatch(kFloatTypes, dtype, [&]<typename T>() {
    const auto lowest = -Widen(Largest<T>());
    for (auto& value : result.mutable_values<Widened<T>>()) value = value > lowest ? value : lowest;
  });
  return result;
}

class Pooling {
 public:
  static absl::StatusOr<Pooling> Create(const Node& node, int rank, std::span<const int64_t> sizes,
                                        std::span<const int64_t> strides) {
    Pooling pooling;
    if ((node.op == "MaxPool" || node.op == "MaxPoolV2") && sizes.size() == 4 && sizes[3] > 1 &&
        node.Get<std::string>("data_format") == "NHWC") {
      if (!std::ranges::equal(sizes, Shape{1, 1, 1, sizes[3]}) ||
          !std::ranges::equal(sizes, strides)) {
        return absl::UnimplementedError(
            "a window over the depth must equal its stride, and be 1 in the other dimensions");
      }
      const Shape across = {1, 1, sizes[3], 1};
      ASSIGN_OR_RETURN(pooling, Create(node, rank, across, across));
      pooling.is_over_depth_ = true;
      pooling.max_rule_ = PoolRule::kMaximum;  // Only here does TensorFlow keep a NaN.
      return pooling;
    }
    if (HasHint(node, kPadsWithZerosHint)) pooling.max_rule_ = PoolRule::kLargestOrPadding;
    if (HasHint(node, kKeepsNanHint)) pooling.max_rule_ = PoolRule::kMaximum;
    ASSIGN_OR_RETURN(pooling.attrs_, WindowAttrs::Create(node, rank, strides));
    ASSIGN_OR_RETURN(pooling.sizes_, pooling.attrs_.Spatial(sizes, "ksize"));
    return pooling;
  }

  absl::Status Max(KernelContext& context) const {
    ASSIGN_OR_RETURN(Tensor input, Image(context.input(0)));
    if (is_over_depth_) return MaxOverDepth(input, context);
    // The vector code for flat images of floats follows the rule by itself.
    const DType dtype = context.input(0).dtype();
    if (max_rule_ != PoolRule::kMaximum && IsOneOf(kFloatTypes, dtype) &&
        (dtype != DType::kFloat || input.rank() != 4)) {
      ASSIGN_OR_RETURN(input, WithOnlyNumbers(input, dtype));
    }
    ASSIGN_OR_RETURN(const Window window, Slide(input.shape()));
    return Store(context, Combine<Maximum>(kRealTypes, window, input, context));
  }

  absl::Status Average(KernelContext& context) const {
    ASSIGN_OR_RETURN(const Tensor input, Image(context.input(0)));
    ASSIGN_OR_RETURN(const Window window, Slide(input.shape()));
    ASSIGN_OR_RETURN(const Tensor sums,
                     Combine<Add>(Types<float, double>(), window, input, context));
    return Store(context, DivideByCounts(window, sums));
  }

  // Each gradient goes to the first of the greatest in its window. In three dimensions TensorFlow
  // gives it to all that are nearly as great.
  absl::Status MaxGradient(KernelContext& context) const {
    ASSIGN_OR_RETURN(const Tensor image, Image(context.input(0)));
    ASSIGN_OR_RETURN(const Tensor input, CastTo(image, DType::kDouble));
    ASSIGN_OR_RETURN(const Window window, Slide(input.shape()));
    ASSIGN_OR_RETURN(const Tensor gradient, Gradient(window, context.input(2)));
    ASSIGN_OR_RETURN(Tensor winners, Tensor::Allocate(DType::kInt64, gradient.shape()));
    ASSIGN_OR_RETURN(Tensor result, Zeros(DType::kDouble, input.shape()));
    const std::span<const double> x = input.values<double>();
    const std::span<int64_t> best = winners.mutable_values<int64_t>();
    std::ranges::fill(best, -1);
    window.ForEachPosition([&](int64_t output_pixel, int64_t input_pixel, int64_t /*position*/) {
      for (int64_t c = 0; c < window.channels; ++c) {
        int64_t& winner = best[output_pixel * window.channels + c];
        const int64_t at = input_pixel * window.channels + c;
        if (winner < 0 || x[at] > x[winner]) winner = at;
      }
    });
    window.ForEachPosition([&](int64_t output_pixel, int64_t input_pixel, int64_t /*position*/) {
      for (int64_t c = 0; c < window.channels; ++c) {
        const int64_t from = output_pixel * window.channels + c;
        const int64_t at = input_pixel * window.channels + c;
        if (window.rank == 3 ? x[best[from]] - x[at] < 1e-5 : best[from] == at)
          result.mutable_values<double>()[at] += gradient.values<double>()[from];
      }
    });
    return Store(context, result);
  }

  absl::Status AverageGradient(KernelContext& context) const {
    ASSIGN_OR_RETURN(Shape shape, ReadIndices(context.input(0)));
    ASSIGN_OR_RETURN(shape, Within("orig_input_shape", attrs_.ToChannelsLast(shape)));
    ASSIGN_OR_RETURN(Tensor result, Zeros(DType::kDouble, shape));
    ASSIGN_OR_RETURN(const Window window, Slide(shape));
    ASSIGN_OR_RETURN(const Tensor gradient, Gradient(window, context.input(1)));
    ASSIGN_OR_RETURN(const Tensor shares, DivideByCounts(window, gradient));
    const int64_t channels = window.channels;
    window.ForEachPosition([&](int64_t output_pixel, int64_t input_pixel, int64_t /*position*/) {
      ApplyBinary<Add, double>(result, shares,
                               {input_pixel * channels,
                                channels,
                                {input_pixel * channels, output_pixel * channels},
                                {1, 1}},
                               result);
    });
    return Store(context, result);
  }

 private:
  // The channels of each pixel are taken for the row of an image.
  absl::Status MaxOverDepth(const Tensor& input, KernelContext& context) const {
    Shape shape = input.shape();
    if (shape[3] % sizes_[1] != 0)
      return absl::UnimplementedError("a window over the depth must divide it evenly");
    const Tensor rows = input.Reshaped({Product(shape, 0, 3), 1, shape[3], 1});
    ASSIGN_OR_RETURN(const Window window, Slide(rows.shape()));
    ASSIGN_OR_RETURN(const Tensor result, Combine<Maximum>(kRealTypes, window, rows, context));
    shape[3] /= sizes_[1];
    if (result.size() != Product(shape))
      return InvalidArgument("a window over the depth cannot have padding");
    return Store(context, result.Reshaped(shape));
  }

  absl::StatusOr<Window> Slide(const Shape& input) const {
    ASSIGN_OR_RETURN(Window window, attrs_.Slide(input, sizes_));
    for (const WindowAxis& axis : window.used_axes()) {
      if (axis.output > 0 &&
          (axis.input == 0 || std::max(axis.pad_before, axis.pad_after) >= axis.size)) {
        return InvalidArgument(
            "the padding must be smaller than the window, and the input not empty");
      }
    }
    return window;
  }

  absl::StatusOr<Tensor> Image(const Tensor& tensor) const {
    ASSIGN_OR_RETURN(const Tensor image, attrs_.ToChannelsLast(tensor));
    return CastTo(image, WidenedDType(image.dtype()));
  }

  absl::StatusOr<Tensor> Gradient(const Window& window, const Tensor& given) const {
    ASSIGN_OR_RETURN(const Tensor gradient, attrs_.ToChannelsLast(given));
    if (gradient.shape() != OutputShape(window)) {
      return InvalidArgument("Expected grad shape to be ", ShapeText(OutputShape(window)),
                             ", but got ", ShapeText(gradient.shape()));
    }
    return CastTo(gradient, DType::kDouble);
  }

  absl::Status Store(KernelContext& context, const absl::StatusOr<Tensor>& image) const {
    RETURN_IF_ERROR(image.status());
    ASSIGN_OR_RETURN(const Tensor result, attrs_.FromChannelsLast(*image));
    return context.SetOutput(0, CastTo(result, context.node().outputs[0].dtype));
  }

  template <typename Op>
  absl::StatusOr<Tensor> Combine(auto types, const Window& window, const Tensor& input,
                                 const KernelContext& context) const {
    ASSIGN_OR_RETURN(const BinaryLoop loop,
                     ChooseBinaryLoop<Op>(types, StorageType(input.dtype())));
    ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(input.dtype(), OutputShape(window)));
    if (out.size() == 0) return out;
    const int64_t channels = window.channels;
    const ThreadGroup workers(context.step().threads(), input.size() / 2);
    workers.ParallelFor(window.output_pixels(), [&](int64_t begin, int64_t end) {
      if (input.dtype() == DType::kFloat && window.rank == 2) {
        return PoolFloats(std::is_same_v<Op, Add> ? PoolRule::kSum : max_rule_, window,
                          input.values<float>().data(), out.mutable_values<float>().data(), begin,
                          end);
      }
      int64_t current = -1;
      window.ForEachPosition(
          begin, end, [&](int64_t output_pixel, int64_t input_pixel, int64_t /*position*/) {
            const int64_t at = output_pixel * channels;
            if (output_pixel != current) {
              current = output_pixel;
              CopyElements(input, input_pixel * channels, out, at, channels);
              return;
            }
            loop(out, input, {at, channels, {at, input_pixel * channels}, {1, 1}}, out);
          });
    });
    return out;
  }

  static absl::StatusOr<Tensor> DivideByCounts(const Window& window, const Tensor& sums) {
    if (sums.size() == 0) return sums;
    Shape shape = sums.shape();
    shape.back() = 1;
    ASSIGN_OR_RETURN(Tensor counts, Zeros(DType::kDouble, shape));
    const std::span<double> each = counts.mutable_values<double>();
    window.ForEachPosition([&](int64_t output_pixel, int64_t /*input_pixel*/,
                               int64_t /*position*/) { ++each[output_pixel]; });
    return (Formula(sums) / counts).value();
  }

  WindowAttrs attrs_;
  Shape sizes_;
  PoolRule max_rule_ = PoolRule::kLargestNumber;
  bool is_over_depth_ = false;
};

KernelFactory Pool(int rank, absl::Status (Pooling::*compute)(KernelContext&) const) {
  return [=](const KernelSetup& setup) -> KernelOr {
    const Node& node = setup.node;
    ASSIGN_OR_RETURN(const Pooling pooling,
                     Pooling::Create(node, rank, node.Get<std::vector<int64_t>>("ksize"),
                                     node.Get<std::vector<int64_t>>("strides")));
    return MakeKernel([=](KernelContext& context) { return (pooling.*compute)(context); });
  };
}

absl::Status MaxPoolV2(KernelContext& context) {
  ASSIGN_OR_RETURN(const Shape sizes, ReadIndices(context.input(1)));
  ASSIGN_OR_RETURN(const Shape strides, ReadIndices(context.input(2)));
  ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Create(context.node(), 2, sizes, strides));
  return pooling.Max(context);
}

}  // namespace

void RegisterPoolingOps(Registry& registry) {
  const auto define = [](const char* call, int rank, const char* more) {
    return PureOp(absl::StrCat(
        call, " -> (output: T); ksize: ints, strides: ints, padding: string, data_format=",
        rank == 2 ? "'NHWC'" : "'NDHWC'", more));
  };
  const auto add = [&](const char* call, int rank, const char* more,
                       absl::Status (Pooling::*compute)(KernelContext&)
                           const) { registry.Add(define(call, rank, more), Pool(rank, compute)); };
  constexpr const char* kExplicit = ", explicit_paddings: ints?, T=float";
  registry.Add(define("MaxPool(input: T)", 2, kExplicit).OnlyMovesElements(),
               Pool(2, &Pooling::Max));
  add("MaxPool3D(input: T)", 3, "", &Pooling::Max);
  add("AvgPool(value: T)", 2, "", &Pooling::Average);
  add("AvgPool3D(input: T)", 3, "", &Pooling::Average);
  add("MaxPoolGrad(orig_input: T, orig_output: T, grad: T)", 2, kExplicit, &Pooling::MaxGradient);
  add("MaxPool3DGrad(orig_input: TInput, orig_output: TInput, grad: T)", 3, "",
      &Pooling::MaxGradient);
  add("AvgPoolGrad(orig_input_shape: int32, grad: T)", 2, "", &Pooling::AverageGradient);
  add("AvgPool3DGrad(orig_input_shape: int32, grad: T)", 3, "", &Pooling::AverageGradient);
  registry.Add(PureOp("MaxPoolV2(input: T, ksize: int32, strides: int32) -> (output: T); padding: "
                      "string, data_format='NHWC'"),
               Stateless(MaxPoolV2));
}

}  // namespace graphtap
