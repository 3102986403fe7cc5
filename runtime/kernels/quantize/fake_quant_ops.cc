// Ops that round floats to the values that quantization would leave, as quantization-aware training
// does.

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/quantize/channels.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Even steps over a range, which is nudged so that one of them is exactly zero.
class NudgedRange {
 public:
  NudgedRange(Levels levels, float min, float max) {
    const auto lowest = static_cast<float>(levels.lowest);
    const auto highest = static_cast<float>(levels.highest);
    step_ = (max - min) / (highest - lowest);
    steps_in_one_ = (highest - lowest) / (max - min);
    const float zero_level = std::round(Clip(lowest - min / step_, lowest, highest));
    min_ = (lowest - zero_level) * step_;
    max_ = (highest - zero_level) * step_;
    steps_to_zero_ = std::floor(-min_ * steps_in_one_ + 0.5F);
  }

  // TensorFlow's ops differ in whether they divide, which decides some ties.
  float Snap(float x, bool divides) const {
    const float above_min = Clip(x, min_, max_) - min_;
    const float steps = divides ? above_min / step_ : above_min * steps_in_one_;
    return std::floor(steps - steps_to_zero_ + 0.5F) * step_;
  }

 private:
  float step_;
  float steps_in_one_;
  float min_;
  float max_;
  float steps_to_zero_;
};

absl::StatusOr<Levels> ReadLevels(const Node& node) {
  const auto bits = node.Get<int64_t>("num_bits");
  if (bits < 2 || bits > 16) return InvalidArgument("num_bits must be between 2 and 16, inclusive");
  return Levels::Of(static_cast<int>(bits), false, node.Get<bool>("narrow_range"));
}

KernelOr CreateWithArgs(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const Levels levels, ReadLevels(setup.node));
  const auto min = setup.node.Get<float>("min");
  const auto max = setup.node.Get<float>("max");
  if (!(min < max))
    return InvalidArgument("min has to be smaller than max, was: ", min, " >= ", max);
  return MakeKernel(
      [nudged_range = NudgedRange(levels, min, max)](KernelContext& context) -> absl::Status {
        ASSIGN_OR_RETURN(Tensor* const output, context.ReuseOrCopyInput(0));
        for (float& x : output->mutable_values<float>())
          x = nudged_range.Snap(x, /*divides=*/false);
        return absl::OkStatus();
      });
}

KernelFactory WithVars(bool is_per_channel) {
  return [is_per_channel](const KernelSetup& setup) -> KernelOr {
    ASSIGN_OR_RETURN(const Levels levels, ReadLevels(setup.node));
    return MakeKernel([=](KernelContext& context) -> absl::Status {
      const Shape& shape = context.input(0).shape();
      ASSIGN_OR_RETURN(const Channels channels,
                       Channels::Along(shape, is_per_channel ? std::ssize(shape) - 1 : -1));
      RETURN_IF_ERROR(channels.CheckRanges(context));
      ASSIGN_OR_RETURN(Tensor* const output, context.ReuseOrCopyInput(0));
      for (int64_t channel = 0; channel < channels.count(); ++channel) {
        const float min = context.input(1).values<float>()[channel];
        const float max = context.input(2).values<float>()[channel];
        const NudgedRange nudged_range(levels, min, max);
        channels.ForEach(channel, output->mutable_values<float>(), [&](float& x) {
          x = min == 0 && max == 0 ? 0 : nudged_range.Snap(x, /*divides=*/!is_per_channel);
        });
      }
      return absl::OkStatus();
    });
  };
}

// Scales about zero, so that one end of the range falls on a level.
struct RoundTrip {
  template <typename T>
  void Apply(const Channels& channels, int64_t channel, std::span<T> values, T min, T max) const {
    const T scale_for_min = ScaleTo(levels.lowest, min);
    const T scale = std::min(scale_for_min, ScaleTo(levels.highest, max));
    const bool min_decides = scale_for_min < ScaleTo(levels.highest, max);
    const T step =
        min_decides ? min / static_cast<T>(levels.lowest) : max / static_cast<T>(levels.highest);
    if (min_decides) {
      max = static_cast<T>(levels.highest) * step;
    } else {
      min = static_cast<T>(levels.lowest) * step;
    }
    channels.ForEach(channel, values, [&](T& x) {
      const T level = (is_range_given ? Clip(x, min, max) : x) * scale;
      x = (rounds_to_even ? std::rint(level) : std::floor(level + static_cast<T>(0.5))) * step;
    });
  }

  template <typename T>
  absl::Status ApplyToAll(const KernelContext& context, const Channels& channels,
                          std::span<T> values) const {
    ASSIGN_OR_RETURN(const Tensor lows, CastTo(context.input(1), kDTypeOf<T>));
    ASSIGN_OR_RETURN(const Tensor highs, CastTo(context.input(2), kDTypeOf<T>));
    for (int64_t channel = 0; channel < channels.count() && (is_range_given || !values.empty());
         ++channel) {
      T min = is_range_given ? lows.values<T>()[channel] : INFINITY;
      T max = is_range_given ? highs.values<T>()[channel] : -INFINITY;
      if (!is_range_given) {
        channels.ForEach(channel, values, [&](T x) {
          min = std::min(min, x);
          max = std::max(max, x);
        });
      } else if (min > max) {
        return InvalidArgument("Invalid range: input_min ", min, " > input_max ", max);
      }
      Apply(channels, channel, values, min, max);
    }
    return absl::OkStatus();
  }

  absl::Status operator()(KernelContext& context) const {
    const Tensor& input = context.input(0);
    ASSIGN_OR_RETURN(const Channels channels, Channels::Along(input.shape(), axis));
    if (is_range_given) RETURN_IF_ERROR(channels.CheckRanges(context));
    const bool is_short = IsOneOf(Types<Half, Bfloat16>(), input.dtype());
    ASSIGN_OR_RETURN(Tensor output, is_short ? CastTo(input, DType::kFloat) : Cloned(input));
    RETURN_IF_ERROR(output.dtype() == DType::kDouble
                        ? ApplyToAll(context, channels, output.mutable_values<double>())
                        : ApplyToAll(context, channels, output.mutable_values<float>()));
    return context.SetOutput(0, CastTo(output, input.dtype()));
  }

  Levels levels;
  int64_t axis;
  bool is_range_given;
  bool rounds_to_even;
};

KernelOr CreateRoundTrip(const KernelSetup& setup) {
  const Node& node = setup.node;
  if (!IsOneOf(kFloatTypes, node.input_dtypes[0])) return NoKernelFor(node.input_dtypes[0]);
  const bool is_signed = node.Get<bool>("signed_input");
  const auto bits = node.Get<int64_t>("num_bits");
  if (bits < 1 || bits > (is_signed ? 61 : 62))
    return InvalidArgument("num_bits is out of range: ", bits);
  ASSIGN_OR_RETURN(const std::string rounding,
                   ReadChoice(node, "round_mode", {"HALF_TO_EVEN", "HALF_UP"}));
  const bool is_narrow = is_signed && node.Get<bool>("narrow_range");
  return MakeKernel(RoundTrip{Levels::Of(static_cast<int>(bits), is_signed, is_narrow),
                              node.Get<int64_t>("axis"), node.Get<bool>("range_given"),
                              rounding == "HALF_TO_EVEN"});
}

}  // namespace

void RegisterFakeQuantOps(Registry& registry) {
  registry.Add(PureOp("FakeQuantWithMinMaxArgs(inputs: float) -> (outputs: float); min=-6.0, "
                      "max=6.0, num_bits=8, narrow_range=false"),
               CreateWithArgs);
  for (const bool is_per_channel : {false, true}) {
    registry.Add(PureOp(absl::StrCat("FakeQuantWithMinMaxVars", is_per_channel ? "PerChannel" : "",
                                     "(inputs: float, min: float, max: float) -> (outputs: float); "
                                     "num_bits=8, narrow_range=false")),
                 WithVars(is_per_channel));
  }
  for (const char* const name : {"QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"}) {
    registry.Add(PureOp(absl::StrCat(name,
                                     "(input: T, input_min: T, input_max: T) -> (output: T); "
                                     "signed_input=true, num_bits=8, range_given=false, "
                                     "round_mode='HALF_TO_EVEN', narrow_range=false, axis=-1")),
                 CreateRoundTrip);
  }
}

}  // namespace graphtap
