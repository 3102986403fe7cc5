#include "runtime/taps/tap_op.h"

#include <cmath>

#include "base/status.h"
#include "runtime/device/ops/statistics.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxHistogramElements = int64_t{1} << 24;
constexpr int kPrintedEdgeElements = 3;

Tap ReadTap(const Node& node) {
  Tap tap{.tensor = node.Get<std::string>("node"),
          .as = static_cast<Tap::As>(node.Get<int64_t>("as")),
          .every = node.Get<int64_t>("every"),
          .max_bytes = static_cast<uint64_t>(node.Get<int64_t>("max_bytes")),
          .tag = node.Get<std::string>("tag")};
  if (const auto range = node.Get<std::vector<float>>("range"); range.size() == 2)
    tap.range = {range[0], range[1]};
  if (node.input_dtypes[0] == DType::kString && tap.as != Tap::As::kTensor)
    tap.as = Tap::As::kPrint;
  return tap;
}

class TapKernel final : public Kernel {
 public:
  explicit TapKernel(Tap tap) : tap_(std::move(tap)) {}

  absl::Status Compute(KernelContext& context) const override {
    Step& step = context.step();
    const Tensor& input = context.input(0);
    TapEvent event{tap_.tag, tap_.tensor, tap_.as, step.number() % tap_.every == 0};
    if (!event.is_due && !tap_.range) return absl::OkStatus();
    if (IsTooLarge(input)) {
      event.as = Tap::As::kStatistics;
      event.is_too_large = true;
    }
    if (event.is_due && event.as != Tap::As::kStatistics) event.value = input;
    if (input.on_device()) return Defer(std::move(event), context);
    event.statistics = Statistics::Of(input, step.threads());
    if (step.device() == nullptr) return Report(std::move(event), step);
    const auto report = [this, event, &step] { return Report(event, step); };
    return gpu::DeviceContext::Of(step).Submit({&context.node(), /*can_fail=*/false, report},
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
    return gpu::DeviceContext::Of(step).Submit({&context.node(), /*can_fail=*/false, report},
                                               /*may_wait=*/true);
  }

  std::string DescribeBreach(const Statistics& seen) const {
    if (!tap_.range) return "";
    const auto [low, high] = *tap_.range;
    if (seen.nonfinite() == 0 && seen.min >= low && seen.max <= high) return "";
    return absl::StrCat(tap_.tag,
                        std::isinf(low) && std::isinf(high)
                            ? " is not finite"
                            : absl::StrCat(" is outside [", low, ", ", high, "]"),
                        ": ", seen.ToString());
  }

  absl::Status Report(TapEvent event, const Step& step) const {
    const std::string breach = DescribeBreach(event.statistics);
    event.breach = breach;
    event.range = tap_.range.value_or(Tap::Range());
    std::string text;
    if (event.as == Tap::As::kPrint && event.is_due) {
      AppendExactElements(std::exchange(event.value, {}), kPrintedEdgeElements, text);
      for (Listener* const listener : step.listeners())
        listener->OnPrint({tap_.tag, "stderr", text, "\n"});
    }
    for (Listener* const listener : step.listeners()) listener->OnTap(event);
    return absl::OkStatus();
  }

  const Tap tap_;
};

KernelOr CreateTap(const KernelSetup& setup) {
  Tap tap = ReadTap(setup.node);
  if (tap.every < 1) return InvalidArgument("`every` must be 1 or more, not ", tap.every);
  if (tap.as > Tap::As::kTensor) return InvalidArgument("`as` must be from 0 to 3");
  const DType dtype = setup.node.input_dtypes[0];
  if (StorageType(dtype) == DType::kResource) return NoKernelFor(dtype);
  return std::make_unique<TapKernel>(std::move(tap));
}

}  // namespace

NodeSpec TapNode(const Tap& tap, const std::string& source, const std::string& name,
                 const std::string& input) {
  NodeSpec node{name,
                "_Tap",
                {input},
                {{"node", source},
                 {"tag", tap.tag},
                 {"as", static_cast<int64_t>(tap.as)},
                 {"every", tap.every},
                 {"max_bytes", static_cast<int64_t>(std::min(tap.max_bytes, kMaxTensorBytes))}}};
  if (tap.range) node.attrs["range"] = std::vector{tap.range->low, tap.range->high};
  return node;
}

void RegisterTapOp(Registry& registry) {
  registry.Add(
      StatefulOp("_Tap(input: T); node='', tag='', as=0, every=1, max_bytes=0, range: floats?")
          .ChangesNothing(),
      CreateTap);
}

}  // namespace graphtap
