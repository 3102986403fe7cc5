#include "runtime/kernels/nn/convolution_chain.h"

#include <deque>

#include "base/status.h"
#include "runtime/kernels/nn/convolution.h"
#include "runtime/kernels/nn/window_attrs.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/plan/step.h"

namespace graphtap {
namespace {

struct ChainedLayer : ChainLink {
  ChainedLayer(ChainLink link, const WindowAttrs& window_attrs)
      : ChainLink(std::move(link)), attrs(window_attrs) {}

  Epilogue epilogue() const {
    const auto data = [](const Tensor& vector) {
      return vector.has_value() ? vector.values<float>().data() : nullptr;
    };
    return {.bias = data(bias), .activation = activation, .scale = data(scale)};
  }

  WindowAttrs attrs;
  Convolution convolution{Unknown::kOutput, /*filter_is_constant=*/true};
};

// Returns whether `from` should hand its rows straight to `to`. That pays if the image between them
// would crowd the cache, and rows are long enough to be worth reading the weights for.
bool ShouldPipe(const Window& from, const Window& to) {
  constexpr int64_t kLargeImage = 100'000;
  constexpr int64_t kLongRow = 14;
  constexpr int64_t kSmallFilter = 32 << 10;
  const auto suits = [](const Window& window) {
    return SuitsRowPipeline(window) && window.axes[2].output >= kLongRow &&
           window.output_pixels() > 0 && window.axes[1].input * window.axes[2].input > 0 &&
           window.channels / window.groups * window.output_channels <= kSmallFilter;
  };
  return suits(from) && suits(to) && from.output_pixels() >= kLargeImage / from.output_channels;
}

class ChainKernel final : public Kernel {
 public:
  ChainKernel(std::deque<ChainedLayer> layers, PostOps post_ops)
      : layers_(std::move(layers)), post_ops_(std::move(post_ops)) {}

  absl::Status Compute(KernelContext& context) const override {
    Windows windows;
    Shape shape = context.input(0).shape();
    for (const ChainedLayer& layer : layers_) {
      const absl::StatusOr<Window> window = Slide(layer, shape);
      if (!window.ok())
        return &layer == &layers_.back() ? window.status() : layer.node->Blame(window.status());
      shape = OutputShape(windows.emplace_back(*window));
    }
    ASSIGN_OR_RETURN(PostOps::Result result, post_ops_.Begin(context, DType::kFloat, shape));
    Tensor image = context.input(0);
    for (size_t begin = 0, end = 1; begin < windows.size(); begin = end++) {
      while (end < windows.size() && ShouldPipe(windows[end - 1], windows[end])) ++end;
      const bool is_last = end == windows.size();
      ASSIGN_OR_RETURN(
          Tensor output,
          is_last ? result.tensor : Tensor::Allocate(DType::kFloat, OutputShape(windows[end - 1])));
      RETURN_IF_ERROR(Run(std::span(windows).subspan(begin, end - begin), begin, image,
                          is_last ? result.epilogue : layers_[end - 1].epilogue(), output,
                          context.step().threads()));
      image = std::move(output);
    }
    return post_ops_.Finish(context, std::move(result));
  }

 private:
  using Windows = absl::InlinedVector<Window, kMaxRowLayers>;

  static absl::StatusOr<Window> Slide(const ChainedLayer& layer, const Shape& input) {
    RETURN_IF_ERROR(Within("input", layer.attrs.ToChannelsLast(input).status()));
    ASSIGN_OR_RETURN(Window window,
                     layer.attrs.SlideFilter(input, layer.filter, layer.is_depthwise));
    RETURN_IF_ERROR(CountElements(OutputShape(window)).status());
    return window;
  }

  // Runs the layers from `first` on, one for each window. `epilogue` is the last one's.
  absl::Status Run(std::span<const Window> windows, size_t first, const Tensor& input,
                   const Epilogue& epilogue, Tensor& output, int threads) const {
    if (windows.size() == 1) {
      ConvolutionTensors tensors{input, layers_[first].filter, output};
      return layers_[first].convolution.Run(windows[0], tensors, epilogue, threads);
    }
    absl::InlinedVector<RowLayer, kMaxRowLayers> rows;
    int64_t work = 0;
    for (const Window& window : windows) {
      const ChainedLayer& layer = layers_[first + rows.size()];
      const Epilogue own = &window == &windows.back() ? epilogue : layer.epilogue();
      ASSIGN_OR_RETURN(RowLayer row, layer.convolution.AsRowLayer(window, layer.filter, own));
      rows.push_back(std::move(row));
      work += ProductWork(window.output_pixels(), layer.filter.size(), 1);
    }
    return ConvolveRowByRow(rows, input.values<float>().data(),
                            output.mutable_values<float>().data(), ThreadGroup(threads, work));
  }

  const std::deque<ChainedLayer> layers_;
  const PostOps post_ops_;
};

}  // namespace

KernelOr CreateConvolutionChain(std::span<const ChainLink> links, const KernelSetup& setup) {
  std::deque<ChainedLayer> layers;
  for (const ChainLink& link : links) {
    const absl::StatusOr<WindowAttrs> attrs =
        WindowAttrs::Create(*link.node, 2, link.node->Get<std::vector<int64_t>>("strides"));
    if (!attrs.ok())
      return &link == &links.back() ? attrs.status() : link.node->Blame(attrs.status());
    layers.emplace_back(link, *attrs);
  }
  ASSIGN_OR_RETURN(PostOps post_ops, PostOps::Create(setup.node));
  return std::make_unique<ChainKernel>(std::move(layers), std::move(post_ops));
}

}  // namespace graphtap
