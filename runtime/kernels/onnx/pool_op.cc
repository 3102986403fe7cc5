// ONNX's poolings by their definitions, for the attributes that TensorFlow's lack. It has its
// channels first.

#include <cmath>

#include "runtime/cpu/window.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

class GeneralPool final : public Kernel {
 public:
  static KernelOr Create(const KernelSetup& setup) {
    const Node& node = setup.node;
    if (!IsOneOf(kRealTypes, node.outputs[0].dtype)) return NoKernelFor(node.outputs[0].dtype);
    auto pool = std::make_unique<GeneralPool>();
    ASSIGN_OR_RETURN(pool->kind_, ReadChoice(node, "kind", {"MaxPool", "AveragePool", "LpPool"}));
    ASSIGN_OR_RETURN(pool->auto_pad_,
                     ReadChoice(node, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
    pool->rounds_up_ = node.Get<int64_t>("ceil_mode") != 0;
    pool->counts_padding_ = node.Get<int64_t>("count_include_pad") != 0;
    pool->is_column_major_ = node.Get<int64_t>("storage_order") != 0;
    pool->power_ = static_cast<double>(node.Get<int64_t>("p"));
    RETURN_IF_ERROR(pool->ReadAxes(node));
    return pool;
  }

  absl::Status Compute(KernelContext& context) const override {
    RETURN_IF_ERROR(CheckRank(context.input(0), window_.rank + 2, "the input"));
    ASSIGN_OR_RETURN(const Tensor input, CastTo(context.input(0), DType::kDouble));
    Shape shape = input.shape();
    ASSIGN_OR_RETURN(const Window window, Slide(shape));
    ASSIGN_OR_RETURN(Tensor output, Tensor::Allocate(DType::kDouble, shape));
    ASSIGN_OR_RETURN(Tensor* const places, context.AllocateOutput(1, shape));
    const std::span<const double> x = input.values<double>();
    const std::span<double> y = output.mutable_values<double>();
    const std::span<int64_t> winners = places->mutable_values<int64_t>();
    const bool is_max = kind_ == "MaxPool";
    const bool is_average = kind_ == "AveragePool";
    std::ranges::fill(y, is_max ? -HUGE_VAL : 0);
    // For an average, these count the values under each window.
    std::ranges::fill(winners, is_max ? -1 : 0);
    for (int64_t out = 0; out < output.size(); ++out) {
      RETURN_IF_ERROR(context.CheckNotStopped());
      window.ForEachPosition(out, out + 1, [&](int64_t /*out*/, int64_t in, int64_t /*position*/) {
        if (!is_max) {
          y[out] += is_average ? x[in] : std::pow(std::abs(x[in]), power_);
          ++winners[out];
        } else if (winners[out] < 0 || x[in] > y[out] || std::isnan(x[in])) {
          y[out] = x[in];
          winners[out] = is_column_major_ ? ToColumnMajor(window, in) : in;
        }
      });
      if (is_average)
        y[out] /= static_cast<double>(counts_padding_ ? CountPadded(window, out) : winners[out]);
      if (!is_max && !is_average) y[out] = std::pow(y[out], 1 / power_);
    }
    return context.SetOutput(0, CastTo(output, context.node().outputs[0].dtype));
  }

 private:
  static constexpr int64_t kMaxFigure = 1 << 20;

  absl::Status ReadAxes(const Node& node) {
    const size_t rank = node.Get<std::vector<int64_t>>("kernel_shape").size();
    if (rank < 1 || rank > 3) return InvalidArgument("kernel_shape must have 1 to 3 sizes");
    window_.rank = static_cast<int>(rank);
    absl::Status status;
    const auto read = [&](const char* name, size_t count, int64_t least) {
      auto values = node.Get<std::vector<int64_t>>(name);
      const auto is_sane = [&](int64_t value) { return value >= least && value <= kMaxFigure; };
      if (!values.empty() && (values.size() != count || !std::ranges::all_of(values, is_sane)))
        status = InvalidArgument("the attribute '", name, "' does not fit the window: it needs ",
                                 count, " number(s) from ", least, " to ", kMaxFigure);
      values.resize(count, least);
      return values;
    };
    const auto sizes = read("kernel_shape", rank, 1);
    const auto strides = read("strides", rank, 1);
    const auto dilations = read("dilations", rank, 1);
    const auto pads = read("pads", 2 * rank, 0);
    for (size_t i = 0; i < rank; ++i)
      window_.axes[3 - rank + i] = {1, sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]};
    return status;
  }

  // Makes `shape` the output's. Each channel counts as an image of its own.
  absl::StatusOr<Window> Slide(Shape& shape) const {
    Window window = window_;
    window.batch = shape[0] * shape[1];
    window.channels = 1;
    for (int i = 0; i < window.rank; ++i) {
      WindowAxis& axis = window.axes[3 - window.rank + i];
      axis.input = shape[2 + i];
      if (axis.input > INT32_MAX) return InvalidArgument("the input is too large");
      if (auto_pad_ != "NOTSET") {
        const int64_t last = (axis.input - 1) / axis.stride * axis.stride;
        const int64_t total =
            auto_pad_ == "VALID" ? 0 : std::max<int64_t>(last + axis.span() - axis.input, 0);
        axis.pad_before = auto_pad_ == "SAME_UPPER" ? total / 2 : total - total / 2;
        axis.pad_after = total - axis.pad_before;
      }
      const int64_t room = axis.input + axis.pad_before + axis.pad_after - axis.span();
      if (room < (rounds_up_ ? 1 - axis.stride : 0))
        return InvalidArgument("the window is larger than the input");
      axis.output = (room + (rounds_up_ ? axis.stride - 1 : 0)) / axis.stride + 1;
      if (rounds_up_ && axis.Origin(axis.output - 1) >= axis.input) --axis.output;
      shape[2 + i] = axis.output;
    }
    return window;
  }

  // Counts the window's positions that lie on the input or its padding. Rounding up can leave some
  // beyond both.
  static int64_t CountPadded(const Window& window, int64_t out) {
    int64_t count = 1;
    for (int k = 2; k >= 0; out /= window.axes[k--].output) {
      WindowAxis padded = window.axes[k];
      padded.input += padded.pad_before + padded.pad_after;
      padded.pad_before = 0;
      count *= padded.PositionsInside(out % padded.output).second;
    }
    return count;
  }

  static int64_t ToColumnMajor(const Window& window, int64_t in) {
    int64_t place = 0;
    int64_t pixels = 1;
    for (int k = 2; k >= 0; in /= window.axes[k--].input) {
      place = place * window.axes[k].input + in % window.axes[k].input;
      pixels *= window.axes[k].input;
    }
    return in * pixels + place;
  }

  std::string kind_;
  std::string auto_pad_;
  Window window_;
  bool rounds_up_ = false;
  bool counts_padding_ = false;
  bool is_column_major_ = false;
  double power_ = 2;
};

}  // namespace

void RegisterGeneralPoolOp(Registry& registry) {
  registry.Add(
      PureOp("_Pool(input: T) -> (output: T, indices: int64); kind: string, kernel_shape: ints, "
             "strides: ints?, dilations: ints?, pads: ints?, auto_pad='NOTSET', ceil_mode=0, "
             "count_include_pad=0, storage_order=0, p=2"),
      GeneralPool::Create);
}

}  // namespace graphtap
