// ONNX's Resize, and its pads that repeat elements. Both remake one axis at a time.

#include <cmath>
#include <numeric>

#include "runtime/cpu/thread_group.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxResampled = std::numeric_limits<int32_t>::max();

// Fills each place along `axis` of a new tensor, given views of it and of `input` across that axis.
struct AxisResampler {
  static absl::StatusOr<AxisResampler> Create(const Tensor& input, int axis, int64_t size) {
    Shape shape = input.shape();
    shape[axis] = size;
    if (size > 0 && input.dim(axis) == 0) return InvalidArgument("axis ", axis, " is empty");
    ASSIGN_OR_RETURN(Tensor output, Tensor::Allocate(input.dtype(), shape));
    const int64_t outer = Product(shape, 0, axis);
    return AxisResampler{input, output, output.size() > 0 ? size : 0, outer,
                         Product(shape, axis + 1)};
  }

  View At(const Tensor& tensor, int64_t place) const {
    return {place * inner, {tensor.size() / outer, 1}};
  }

  void Copy(int64_t from, int64_t to) {
    CopyBlock({outer, inner}, input, At(input, from), output, At(output, to));
  }

  // A place is `start` plus the weighted sum of some of the input's.
  struct WeightedSum {
    std::vector<std::pair<int64_t, double>> terms;
    double start = 0;
  };

  template <typename T>
  void Blend(const WeightedSum& sum, const T* in, T* out) const {
    const auto& terms = sum.terms;
    if (terms.size() == 2) {
      const auto [a, b] =
          std::array{static_cast<T>(terms[0].second), static_cast<T>(terms[1].second)};
      const auto [x, y] = std::array{in + terms[0].first * inner, in + terms[1].first * inner};
      for (int64_t i = 0; i < inner; ++i) out[i] = a * x[i] + b * y[i];
      return;
    }
    for (int64_t i = 0; i < inner; ++i) out[i] = static_cast<T>(sum.start);
    for (const auto& [place, weight] : terms) {
      const auto factor = static_cast<T>(weight);
      for (int64_t i = 0; i < inner; ++i) out[i] += factor * in[place * inner + i];
    }
  }

  // Fills the places from `first` on.
  template <typename T>
  void BlendAll(std::span<const WeightedSum> sums, int64_t first, int threads) {
    const int64_t places = std::ssize(sums);
    const ThreadGroup workers(threads, outer * places * inner);
    workers.ParallelFor(outer * places, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin / places; row * places < end; ++row) {
        const T* const in = input.values<T>().data() + row * (input.size() / outer);
        T* const out = output.mutable_values<T>().data() + (row * count + first) * inner;
        for (int64_t i = std::max<int64_t>(begin - row * places, 0);
             i < std::min(end - row * places, places); ++i)
          Blend(sums[i], in, out + i * inner);
      }
    });
  }

  Tensor input;
  Tensor output;
  int64_t count;
  int64_t outer;
  int64_t inner;
};

absl::Status RepeatPad(KernelContext& context, const std::string& mode) {
  if (mode != "edge" && mode != "reflect" && mode != "wrap")
    return InvalidArgument("there is no mode '", mode, "'");
  Tensor tensor = context.input(0);
  ASSIGN_OR_RETURN(const Shape pads, ReadIndices(context.input(1)));
  const auto is_sane = [](int64_t pad) { return pad >= 0 && pad <= kMaxResampled; };
  if (std::ssize(pads) != 2 * int64_t{tensor.rank()} || !std::ranges::all_of(pads, is_sane))
    return InvalidArgument("the pads ", ShapeText(pads), " do not fit ", ShapeText(tensor.shape()));
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t before = pads[size_t{2} * axis];
    const int64_t added = before + pads[size_t{2} * axis + 1];
    const int64_t size = tensor.dim(axis);
    if (added == 0) continue;
    ASSIGN_OR_RETURN(AxisResampler resampler, AxisResampler::Create(tensor, axis, size + added));
    const int64_t period = mode == "wrap" ? size : std::max<int64_t>(2 * size - 2, 1);
    for (int64_t to = 0; to < resampler.count; ++to) {
      const int64_t phase = ((to - before) % period + period) % period;
      const int64_t repeated = phase < size ? phase : period - phase;
      resampler.Copy(mode == "edge" ? std::clamp<int64_t>(to - before, 0, size - 1) : repeated, to);
    }
    tensor = resampler.output;
  }
  return context.SetOutput(0, tensor);
}

class Resizer {
 public:
  static KernelOr Create(const KernelSetup& setup) {
    const Node& node = setup.node;
    Resizer resizer;
    ASSIGN_OR_RETURN(resizer.mode_,
                     ReadChoice(node, "mode", {"nearest", "linear", "bilinear", "cubic"}));
    ASSIGN_OR_RETURN(resizer.rounding_, ReadChoice(node, "nearest_mode",
                                                   {"round_prefer_floor", "round_prefer_ceil",
                                                    "floor", "ceil", "floor_or_ceil"}));
    ASSIGN_OR_RETURN(
        resizer.mapping_,
        ReadChoice(node, "coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
    ASSIGN_OR_RETURN(resizer.aspect_, ReadChoice(node, "keep_aspect_ratio_policy",
                                                 {"stretch", "not_larger", "not_smaller"}));
    resizer.axes_ = node.Get<std::vector<int64_t>>("axes");
    resizer.cubic_ = node.Get<float>("cubic_coeff_a");
    resizer.outside_ = node.Get<float>("extrapolation_value");
    resizer.antialiases_ = node.Get<int64_t>("antialias") != 0;
    resizer.excludes_outside_ = node.Get<int64_t>("exclude_outside") != 0;
    return MakeKernel(resizer);
  }

  absl::Status operator()(KernelContext& context) const {
    ASSIGN_OR_RETURN(const std::vector<Axis> axes, ReadAxes(context));
    Tensor tensor = context.input(0);
    if (!only_copies() && tensor.dtype() != DType::kFloat) {
      ASSIGN_OR_RETURN(tensor, CastTo(tensor, DType::kDouble));
    }
    for (const Axis& axis : axes) {
      if (axis.scale == 1 && axis.in == axis.out && !crops()) continue;
      ASSIGN_OR_RETURN(tensor, ResizeAlong(tensor, axis, context));
    }
    return context.SetOutput(0, CastTo(tensor, context.node().outputs[0].dtype));
  }

 private:
  // These are floats, as in ONNX Runtime, so that a place halfway between two rounds the same way.
  struct Axis {
    int index = 0;
    float in = 0;
    float out = 0;
    float scale = 1;
    float start = 0;
    float end = 1;
  };

  bool crops() const { return mapping_ == "tf_crop_and_resize"; }
  bool only_copies() const { return mode_ == "nearest" && !crops(); }

  absl::StatusOr<Tensor> ResizeAlong(const Tensor& input, const Axis& axis,
                                     KernelContext& context) const {
    constexpr int64_t kPlacesAtOnce = 256;
    const int threads = context.step().threads();
    ASSIGN_OR_RETURN(AxisResampler resampler,
                     AxisResampler::Create(input, axis.index, std::llround(axis.out)));
    for (int64_t first = 0; first < resampler.count; first += kPlacesAtOnce) {
      RETURN_IF_ERROR(context.CheckNotStopped());
      std::vector<AxisResampler::WeightedSum> weighted_sums;
      for (int64_t to = first; to < std::min(first + kPlacesAtOnce, resampler.count); ++to) {
        const float at = Locate(axis, static_cast<float>(to));
        if (only_copies()) {
          resampler.Copy(Nearest(axis, at), to);
        } else if (crops() && !(at >= 0 && at <= axis.in - 1)) {
          weighted_sums.push_back({{}, outside_});
        } else if (mode_ == "nearest") {
          weighted_sums.push_back({{{Nearest(axis, at), 1.0}}});
        } else {
          weighted_sums.push_back({Terms(axis, at)});
        }
      }
      if (only_copies()) continue;
      input.dtype() == DType::kFloat ? resampler.BlendAll<float>(weighted_sums, first, threads)
                                     : resampler.BlendAll<double>(weighted_sums, first, threads);
    }
    return resampler.output;
  }

  absl::StatusOr<std::vector<Axis>> ReadAxes(const KernelContext& context) const {
    constexpr int kMaxSize = 1 << 24;  // A float would round a larger one.
    const auto too_large = [] {
      return InvalidArgument("each size must be from 0 to ", +kMaxSize);
    };
    const Tensor& input = context.input(0);
    const auto roi = context.input(1).values<double>();
    const auto sizes = context.input(3).values<double>();
    const auto given = sizes.empty() ? context.input(2).values<double>() : sizes;
    std::vector<Axis> axes(axes_.empty() ? input.rank() : axes_.size());
    if (given.size() != axes.size() || (crops() && roi.size() != 2 * axes.size()))
      return InvalidArgument("the scales or sizes, and any roi, must be for ", axes.size(),
                             " axes");
    std::set<int> seen;
    for (size_t i = 0; i < axes.size(); ++i) {
      Axis& axis = axes[i];
      ASSIGN_OR_RETURN(axis.index, ResolveAxis(axes_.empty() ? static_cast<int64_t>(i) : axes_[i],
                                               input.rank()));
      if (!seen.insert(axis.index).second) return InvalidArgument("an axis is repeated");
      if (input.dim(axis.index) > kMaxSize || (!sizes.empty() && sizes[i] > kMaxSize))
        return too_large();
      axis.in = static_cast<float>(input.dim(axis.index));
      axis.out = static_cast<float>(given[i]);
      const float ratio = axis.in > 0 ? axis.out / axis.in : 1;
      axis.scale = sizes.empty() ? axis.out : ratio;
      if (sizes.empty()) axis.out = std::floor(axis.in * axis.scale);
      if (crops()) axis.start = static_cast<float>(roi[i]);
      if (crops()) axis.end = static_cast<float>(roi[axes.size() + i]);
    }
    if (!sizes.empty() && aspect_ != "stretch") {
      const auto [least, most] = std::ranges::minmax(axes, {}, &Axis::scale);
      for (Axis& axis : axes) {
        axis.scale = (aspect_ == "not_larger" ? least : most).scale;
        axis.out = std::round(axis.scale * axis.in);
      }
    }
    const auto is_sane = [&](const Axis& axis) { return axis.out >= 0 && axis.out <= kMaxSize; };
    if (std::ranges::all_of(axes, is_sane)) return axes;
    return too_large();
  }

  float Locate(const Axis& axis, float to) const {
    const float centred = (to + 0.5F) / axis.scale - 0.5F;
    if (mapping_ == "half_pixel") return centred;
    if (mapping_ == "half_pixel_symmetric")
      return centred + axis.in / 2 * (1 - axis.out / (axis.scale * axis.in));
    if (mapping_ == "pytorch_half_pixel") return axis.out > 1 ? centred : 0;
    if (mapping_ == "asymmetric") return to / axis.scale;
    if (mapping_ == "tf_half_pixel_for_nn") return (to + 0.5F) / axis.scale;
    if (axis.out == 1) return crops() ? (axis.start + axis.end) / 2 * (axis.in - 1) : 0;
    return axis.start * (axis.in - 1) +
           to * (axis.end - axis.start) * (axis.in - 1) / (axis.out - 1);
  }

  int64_t Nearest(const Axis& axis, float at) const {
    float place = std::floor(at);
    if (rounding_ == "round_prefer_floor") place = std::ceil(at - 0.5F);
    if (rounding_ == "round_prefer_ceil") place = std::floor(at + 0.5F);
    if (rounding_ == "ceil" || (rounding_ == "floor_or_ceil" && axis.scale < 1))
      place = std::ceil(at);
    return std::llround(std::clamp(place, 0.0F, axis.in - 1));
  }

  double Weigh(double distance) const {
    if (mode_ != "cubic") return 1 - distance;
    if (distance <= 1) return ((cubic_ + 2) * distance - (cubic_ + 3)) * distance * distance + 1;
    return cubic_ * (((distance - 5) * distance + 8) * distance - 4);
  }

  std::vector<std::pair<int64_t, double>> Terms(const Axis& axis, double at) const {
    const double narrowing = antialiases_ ? std::min(axis.scale, 1.0F) : 1;
    const double reach = (mode_ == "cubic" ? 2 : 1) / narrowing;
    const int64_t last = std::llround(axis.in) - 1;
    std::vector<std::pair<int64_t, double>> terms;
    double total = 0;
    for (int64_t from = std::llround(std::floor(at - reach)) + 1;
         static_cast<double>(from) < at + reach; ++from) {
      if (excludes_outside_ && (from < 0 || from > last)) continue;
      const double weight = Weigh(std::abs(static_cast<double>(from) - at) * narrowing);
      terms.emplace_back(std::clamp<int64_t>(from, 0, last), weight);
      total += weight;
    }
    for (auto& term : terms) term.second /= total;
    return terms;
  }

  std::string mode_;
  std::string rounding_;
  std::string mapping_;
  std::string aspect_;
  std::vector<int64_t> axes_;
  double cubic_ = 0;
  double outside_ = 0;
  bool antialiases_ = false;
  bool excludes_outside_ = false;
};

}  // namespace

void RegisterResampleOps(Registry& registry) {
  registry.Add(PureOp("_RepeatPad(input: T, paddings: int64) -> (output: T); mode: string"),
               WithAttrs(RepeatPad, "mode"));
  registry.Add(
      PureOp("_Resize(input: T, roi: double, scales: double, sizes: double) -> (output: T); "
             "mode='nearest', nearest_mode='round_prefer_floor', "
             "coordinate_transformation_mode='half_pixel', keep_aspect_ratio_policy='stretch', "
             "axes: ints?, cubic_coeff_a=-0.75, extrapolation_value=0.0, antialias=0, "
             "exclude_outside=0"),
      Resizer::Create);
}

}  // namespace graphtap
