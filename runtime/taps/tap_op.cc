#include "runtime/taps/tap_op.h"

#include <cmath>

#include "base/status.h"
#include "runtime/device/ops/statistics.h"
#include "runtime/graph/origin.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxHistogramElements = int64_t{1} << 24;
constexpr int kPrintedEdgeElements = 3;

std::optional<Tap::Range> ReadRange(const Node& node, const char* attr) {
  const auto ends = node.Get<std::vector<float>>(attr);
  return ends.size() == 2 ? std::optional(Tap::Range{ends[0], ends[1]}) : std::nullopt;
}

bool IsOutside(const Statistics& seen, const std::optional<Tap::Range>& range) {
  return range && (seen.nonfinite() > 0 || seen.min < range->low || seen.max > range->high);
}

Tap ReadTap(const Node& node) {
  Tap tap{.tensor = node.Get<std::string>("node"),
          .as = static_cast<Tap::As>(node.Get<int64_t>("as")),
          .every = node.Get<int64_t>("every"),
          .max_bytes = static_cast<uint64_t>(node.Get<int64_t>("max_bytes")),
          .tag = node.Get<std::string>("tag")};
  tap.range = ReadRange(node, "range");
  const bool needs_numbers = tap.as == Tap::As::kStatistics || tap.as == Tap::As::kHistogram;
  if (node.input_dtypes[0] == DType::kString && needs_numbers) tap.as = Tap::As::kPrint;
  return tap;
}

class TapKernel final : public Kernel {
 public:
  TapKernel(Tap tap, std::optional<Tap::Range> failing_range)
      : tap_(std::move(tap)), failing_range_(failing_range) {}

  absl::Status Compute(KernelContext& context) const override {
    Step& step = context.step();
    const Tensor& input = context.input(0);
    TapEvent event{tap_.tag, tap_.tensor, tap_.as, step.number() % tap_.every == 0};
    if (!event.is_due && !tap_.range && !failing_range_) return absl::OkStatus();
    if (IsTooLarge(input)) {
      event.as = Tap::As::kStatistics;
      event.is_too_large = true;
    }
    if (event.is_due && event.as != Tap::As::kStatistics) event.value = input;
    if (input.on_device()) return Defer(std::move(event), context);
    // A profile reads only a sample of the elements.
    if (tap_.as != Tap::As::kProfile || tap_.range || failing_range_)
      event.statistics = Statistics::Of(input, step.threads());
    if (step.device() == nullptr) return Report(std::move(event), step);
    const auto report = [this, event, &step] { return Report(event, step); };
    return gpu::DeviceContext::Of(step).Submit(
        {&context.node(), failing_range_.has_value(), report},
        /*may_wait=*/true);
  }

 private:
  bool IsTooLarge(const Tensor& input) const {
    if (tap_.as == Tap::As::kHistogram) return input.size() > kMaxHistogramElements;
    return tap_.as == Tap::As::kTensor && SizeInBytes(input) > tap_.max_bytes;
  }

  absl::Status Defer(TapEvent event, const KernelContext& context) const {
    Step& step = context.step();
    gpu::PendingStatistics statistics;
    {
      const gpu::DeviceContext::OpScope scope(gpu::DeviceContext::Of(step), context.node(),
                                              /*on_side_stream=*/true);
      ASSIGN_OR_RETURN(statistics, gpu::FetchStatistics(context.input(0), context.node()));
      ASSIGN_OR_RETURN(event.value,
                       gpu::DeviceContext::Of(step).Fetch(event.value, &context.node()));
    }
    const auto report = [this, event, statistics, &step]() mutable {
      event.statistics = statistics();
      return Report(event, step);
    };
    return gpu::DeviceContext::Of(step).Submit(
        {&context.node(), failing_range_.has_value(), report},
        /*may_wait=*/true);
  }

  std::string DescribeBreach(const Statistics& seen, Tap::Range range) const {
    const auto [low, high] = range;
    return absl::StrCat(tap_.tag,
                        std::isinf(low) && std::isinf(high)
                            ? " is not finite"
                            : absl::StrCat(" is outside [", low, ", ", high, "]"),
                        ": ", seen.ToString());
  }

  absl::Status Report(TapEvent event, const Step& step) const {
    event.fails_step = IsOutside(event.statistics, failing_range_);
    event.range = (event.fails_step ? failing_range_ : tap_.range).value_or(Tap::Range());
    const std::string breach = event.fails_step || IsOutside(event.statistics, tap_.range)
                                   ? DescribeBreach(event.statistics, event.range)
                                   : "";
    event.breach = breach;
    std::string text;
    if (event.as == Tap::As::kPrint && event.is_due) {
      AppendExactElements(std::exchange(event.value, {}), kPrintedEdgeElements, text);
      for (Listener* const listener : step.listeners())
        listener->OnPrint({tap_.tag, "stderr", text, "\n"});
    }
    for (Listener* const listener : step.listeners()) listener->OnTap(event);
    return event.fails_step ? absl::InvalidArgumentError(breach) : absl::OkStatus();
  }

  const Tap tap_;
  const std::optional<Tap::Range> failing_range_;
};

KernelOr CreateTap(const KernelSetup& setup) {
  Tap tap = ReadTap(setup.node);
  if (tap.every < 1) return InvalidArgument("`every` must be 1 or more, not ", tap.every);
  if (tap.as > Tap::As::kProfile) return InvalidArgument("`as` must be from 0 to 4");
  const DType dtype = setup.node.input_dtypes[0];
  if (StorageType(dtype) == DType::kResource) return NoKernelFor(dtype);
  return std::make_unique<TapKernel>(std::move(tap), ReadRange(setup.node, "failing_range"));
}

}  // namespace

NodeSpec TapNode(const PlacedTap& placed, const std::string& name, const std::string& input) {
  const Tap& tap = placed.tap;
  NodeSpec node{name,
                "_Tap",
                {input},
                {{"node", placed.node},
                 {kOriginNameAttr, placed.node},
                 {kOriginOpAttr, placed.op},
                 {"tag", tap.tag},
                 {"as", static_cast<int64_t>(tap.as)},
                 {"every", tap.every},
                 {"max_bytes", static_cast<int64_t>(std::min(tap.max_bytes, kMaxTensorBytes))}}};
  if (tap.range) node.attrs["range"] = std::vector{tap.range->low, tap.range->high};
  if (const auto& range = placed.failing_range)
    node.attrs["failing_range"] = std::vector{range->low, range->high};
  return node;
}

bool IsRangeCheck(const Node& node) {
  return node.op == "_Tap" && (ReadRange(node, "range") || ReadRange(node, "failing_range"));
}

void RegisterTapOp(Registry& registry) {
  registry.Add(
      StatefulOp("_Tap(input: T); node='', tag='', as=0, every=1, max_bytes=0, range: floats?, "
                 "failing_range: floats?")
          .ChangesNothing(),
      CreateTap);
}

}  // namespace graphtap
