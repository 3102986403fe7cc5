// From floats to quantized integers and back. The order of operations is TensorFlow's, so that
// values on the edge of a level round the same way.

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

enum class Mode : uint8_t { kMinCombined, kMinFirst, kScaled };

struct Scheme {
  static absl::StatusOr<Scheme> Read(const Node& node, DType dtype) {
    if (dtype == StorageType(dtype) || !IsOneOf(kIntegerTypes, StorageType(dtype)))
      return NoKernelFor(dtype);
    ASSIGN_OR_RETURN(const std::string name,
                     ReadChoice(node, "mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"}));
    Mode mode = Mode::kMinCombined;
    if (name == "MIN_FIRST") mode = Mode::kMinFirst;
    if (name == "SCALED") mode = Mode::kScaled;
    const auto axis = node.Get<int64_t>("axis");
    const bool is_signed = IsOneOf(kSignedTypes, StorageType(dtype));
    const bool is_narrow = mode == Mode::kScaled && node.Get<bool>("narrow_range");
    return Scheme{mode, axis, is_signed,
                  Levels::Of(static_cast<int>(8 * ElementBytes(dtype)), is_signed, is_narrow)};
  }

  float lowest() const { return static_cast<float>(levels.lowest); }
  float highest() const { return static_cast<float>(levels.highest); }
  double steps() const { return static_cast<double>(levels.highest - levels.lowest); }

  Mode mode;
  int64_t axis;
  bool is_signed;
  Levels levels;
};

struct Quantizer {
  // Replaces the values of one channel with their levels, and its range with the one used.
  void Apply(const Channels& channels, int64_t channel, std::span<float> values, float& low,
             float& high) const {
    const float epsilon = std::max({1.0F, std::abs(low), std::abs(high)}) * minimum_range;
    float min = std::min(0.0F, low);
    float max = std::max({0.0F, high, min + epsilon});
    const auto map = [&](auto level) {
      channels.ForEach(channel, values, [&](float& x) { x = level(x); });
    };
    const float lowest = scheme.lowest();
    auto scale = static_cast<float>(scheme.steps() / (max - min));
    if (scheme.mode == Mode::kScaled) {
      scale = std::min(ScaleTo(scheme.levels.lowest, min), ScaleTo(scheme.levels.highest, max));
      min = lowest / scale;
      max = scheme.highest() / scale;
      map([&](float x) {
        return rounds_to_even ? std::rint(Clip(x, min, max) * scale)
                              : std::round(Clip(x, min, max) * scale);
      });
    } else if (scheme.mode == Mode::kMinFirst) {
      constexpr float kLargestInt32 = 2147483520.0F;
      const float offset = std::round(min * scale) - lowest;
      const float highest = std::min(scheme.highest(), kLargestInt32);
      map([&](float x) { return Clip(std::round(x * scale) - offset, lowest, highest); });
    } else if (scheme.is_signed) {
      map([&](float x) { return std::round((Clip(x, min, max) - min) * scale + lowest); });
    } else {
      map([&](float x) { return (Clip(x, min, max) - min) * scale + 0.5F; });
    }
    low = min;
    high = max;
  }

  absl::Status operator()(KernelContext& context) const {
    ASSIGN_OR_RETURN(const Channels channels,
                     Channels::Along(context.input(0).shape(), scheme.axis));
    RETURN_IF_ERROR(channels.CheckRanges(context));
    ASSIGN_OR_RETURN(Tensor levels, Cloned(context.input(0)));
    ASSIGN_OR_RETURN(Tensor lows, Cloned(context.input(1)));
    ASSIGN_OR_RETURN(Tensor highs, Cloned(context.input(2)));
    for (int64_t channel = 0; channel < channels.count(); ++channel) {
      float& low = lows.mutable_values<float>()[channel];
      float& high = highs.mutable_values<float>()[channel];
      if (high < low)
        return InvalidArgument("input_max_range must be larger than input_min_range.");
      Apply(channels, channel, levels.mutable_values<float>(), low, high);
    }
    context.set_output(1, channels.count() == 1 ? lows.Reshaped({}) : lows);
    context.set_output(2, channels.count() == 1 ? highs.Reshaped({}) : highs);
    return context.SetOutput(0, CastTo(levels, context.node().outputs[0].dtype));
  }

  Scheme scheme;
  bool rounds_to_even;
  float minimum_range;
};

KernelOr CreateQuantize(const KernelSetup& setup) {
  const Node& node = setup.node;
  ASSIGN_OR_RETURN(const Scheme scheme, Scheme::Read(node, node.outputs[0].dtype));
  ASSIGN_OR_RETURN(const std::string rounding,
                   ReadChoice(node, "round_mode", {"HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"}));
  const bool rounds_to_even = rounding == "HALF_TO_EVEN";
  if (rounds_to_even && scheme.mode != Mode::kScaled) {
    return InvalidArgument("Round mode 'HALF_TO_EVEN' only supported for mode 'SCALED'");
  }
  return MakeKernel(Quantizer{scheme, rounds_to_even, node.Get<float>("ensure_minimum_range")});
}

// A level's value is (level + shift) * scale + offset.
struct Decoding {
  float shift;
  float scale;
  float offset;
};

Decoding DecodingOf(const Scheme& scheme, float min, float max) {
  if (scheme.mode == Mode::kScaled) {
    const float scale = max / scheme.highest();
    return {0, scheme.is_signed ? std::max(min / scheme.lowest(), scale) : scale, 0};
  }
  const auto scale = static_cast<float>((max - min) / scheme.steps());
  if (scheme.mode == Mode::kMinCombined) return {-scheme.lowest(), scale, min};
  const float rounded_min = min == max ? min : std::round(min / scale) * scale;
  return {0, scale, rounded_min - scheme.lowest() * scale};
}

KernelOr CreateDequantize(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const Scheme scheme, Scheme::Read(setup.node, setup.node.input_dtypes[0]));
  const DType dtype = setup.node.outputs[0].dtype;
  if (!IsOneOf(Types<float, Bfloat16>(), dtype)) return NoKernelFor(dtype);
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const Channels channels,
                     Channels::Along(context.input(0).shape(), scheme.axis));
    RETURN_IF_ERROR(channels.CheckRanges(context));
    ASSIGN_OR_RETURN(Tensor values, CastTo(context.input(0), DType::kFloat));
    for (int64_t channel = 0; channel < channels.count(); ++channel) {
      const Decoding decoding = DecodingOf(scheme, context.input(1).values<float>()[channel],
                                           context.input(2).values<float>()[channel]);
      channels.ForEach(channel, values.mutable_values<float>(), [decoding](float& x) {
        x = (x + decoding.shift) * decoding.scale + decoding.offset;
      });
    }
    return context.SetOutput(0, CastTo(values, dtype));
  });
}

}  // namespace

void RegisterQuantizeOps(Registry& registry) {
  registry.Add(PureOp("QuantizeV2(input: float, min_range: float, max_range: float) -> (output: T, "
                      "output_min: float, output_max: float); mode='MIN_COMBINED', "
                      "round_mode='HALF_AWAY_FROM_ZERO', narrow_range=false, axis=-1, "
                      "ensure_minimum_range=0.01"),
               CreateQuantize);
  registry.Add(
      PureOp("Dequantize(input: T, min_range: float, max_range: float) -> (output: dtype); "
             "mode='MIN_COMBINED', narrow_range=false, axis=-1, dtype=float"),
      CreateDequantize);
}

}  // namespace graphtap
