// Convolutions and pooling. A pointwise or a small, deep convolution is a matrix product, a
// depthwise one has a kernel of our own, and the others go to cuDNN. Pooling is our own too, since
// cuDNN's pads both sides alike, refuses large batches and has its own ideas of NaN and infinity.

#include "runtime/device/ops/product.h"
#include "runtime/device/ops/table.h"
#include "runtime/graph/hints.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/nn/window_attrs.h"

namespace graphtap::gpu {
namespace {

// Declines if an index into the padded input could overflow.
absl::StatusOr<Geometry> GeometryOf(const Window& window, const Tensor& input) {
  Geometry geometry{ArrayOf(input).type, Narrow(window.batch), Narrow(window.channels),
                    Narrow(window.output_channels), Narrow(window.groups)};
  for (const int i : {1, 2}) {
    const WindowAxis& axis = window.axes[i];
    const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
    if (padded + axis.span() > kMaxDeviceElements || axis.span() > padded) return Decline();
    Slide& slide = i == 1 ? geometry.height : geometry.width;
    slide = {Narrow(axis.input),    Narrow(axis.size),       Narrow(axis.stride),
             Narrow(axis.dilation), Narrow(axis.pad_before), Narrow(axis.output)};
  }
  return geometry;
}

bool IsPaddedEvenly(const Window& window) {
  return std::ranges::all_of(
      window.used_axes(), [](const WindowAxis& axis) { return axis.pad_before == axis.pad_after; });
}

// cuDNN pads both sides alike. This does the padding instead, and takes it out of `window`.
absl::StatusOr<Tensor> PadInAdvance(const Tensor& input, Window& window) {
  Shape shape = input.shape();
  Shape corner(4);
  for (const int i : {1, 2}) {
    WindowAxis& axis = window.axes[i];
    corner[i] = axis.pad_before;
    axis.input += axis.pad_before + axis.pad_after;
    axis.pad_before = 0;
    axis.pad_after = 0;
    shape[i] = axis.input;
  }
  ASSIGN_OR_RETURN(Tensor padded, Tensor::Allocate(input.dtype(), shape));
  MapInto({Function::kConstant}, {}, padded);
  CopyBlock(input.shape(), input, RowMajor(input.shape()), padded, BlockAt(shape, corner));
  return padded;
}

absl::StatusOr<Tensor> ForCudnn(const Tensor& filter) { return Transposed(filter, {3, 0, 1, 2}); }

class Convolution {
 public:
  static absl::StatusOr<Compute> Create(const KernelSetup& setup, bool is_depthwise) {
    ASSIGN_OR_RETURN(
        const WindowAttrs attrs,
        WindowAttrs::Create(setup.node, 2, setup.node.Get<std::vector<int64_t>>("strides")));
    Convolution convolution(setup, attrs, is_depthwise);
    const Tensor& filter = setup.constants[1];
    if (!is_depthwise && filter.rank() == 4 && filter.dim(0) * filter.dim(1) > 1) {
      ASSIGN_OR_RETURN(convolution.arranged_filter_, ForCudnn(filter));
    }
    return convolution;
  }

  absl::Status operator()(KernelContext& context) const {
    const Tensor& input = context.input(0);
    const Tensor& filter = context.input(1);
    if (input.rank() != 4 || filter.rank() != 4) return Decline();
    ASSIGN_OR_RETURN(Window window, OrDecline(attrs_.Slide(input.shape(), filter.shape())));
    window.groups = is_depthwise_ ? window.channels : window.channels / filter.dim(2);
    window.output_channels = filter.dim(3) * (is_depthwise_ ? window.channels : 1);
    if (filter.dim(2) * (is_depthwise_ ? 1 : window.groups) != window.channels ||
        window.output_channels % window.groups != 0) {
      return Decline();
    }
    return fused_.Run(context, OutputShape(window),
                      [&](const Epilogue& epilogue, const Tensor& out) {
                        if (is_depthwise_)
                          return RunDepthwise(window, input, filter, epilogue, out);
                        return window.groups == 1 && (IsPointwise(window) || IsSmallAndDeep(window))
                                   ? RunAsProduct(window, input, filter, epilogue, out)
                                   : RunGeneral(window, input, filter, epilogue, out);
                      });
  }

 private:
  Convolution(const KernelSetup& setup, const WindowAttrs& attrs, bool is_depthwise)
      : attrs_(attrs),
        is_depthwise_(is_depthwise),
        allow_tf32_(setup.options.allow_tf32),
        fused_(setup.node) {}

  static int64_t Depth(const Window& window) {
    return window.axes[1].size * window.axes[2].size * window.channels;
  }

  static bool IsPointwise(const Window& window) {
    return std::ranges::all_of(window.used_axes(), [](const WindowAxis& axis) {
      return axis.size == 1 && axis.pad_before + axis.pad_after == 0;
    });
  }

  // A few long sums leave most of a GPU idle unless they are split, which cuBLASLt does. The late
  // layers of a network are like that at batch 1.
  static bool IsSmallAndDeep(const Window& window) {
    constexpr int64_t kLeastDepth = 1024;
    constexpr int64_t kMostElements = int64_t{1} << 20;
    return Depth(window) >= kLeastDepth && window.output_pixels() <= kMostElements / Depth(window);
  }

  static absl::Status RunDepthwise(const Window& window, const Tensor& input, const Tensor& filter,
                                   const Epilogue& epilogue, const Tensor& out) {
    ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(window, input));
    Launch(Depthwise{geometry, AddressOf(input), AddressOf(filter), AddressOf(epilogue.bias),
                     AddressOf(epilogue.residual), AddressOf(out), epilogue.activation});
    return absl::OkStatus();
  }

  // Returns a matrix with a row for each output pixel's window.
  static absl::StatusOr<Tensor> Unfolded(const Window& window, const Tensor& input) {
    const Shape shape = {window.output_pixels(), Depth(window)};
    if (IsPointwise(window) && Product(shape) == input.size()) return input;
    ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(window, input));
    ASSIGN_OR_RETURN(Tensor rows, Tensor::Allocate(input.dtype(), shape));
    Launch(Unfold{geometry, Narrow(rows.size()), AddressOf(input), AddressOf(rows)});
    return rows;
  }

  absl::Status RunAsProduct(const Window& window, const Tensor& input, const Tensor& filter,
                            const Epilogue& epilogue, const Tensor& out) const {
    ASSIGN_OR_RETURN(const Tensor rows, Unfolded(window, input));
    LaunchProduct({1, window.output_pixels(), Depth(window), window.output_channels},
                  {rows, 0, Depth(window), 1}, {filter, 0, window.output_channels, 1}, epilogue,
                  allow_tf32_, out);
    return absl::OkStatus();
  }

  absl::Status RunGeneral(Window window, const Tensor& input, const Tensor& filter,
                          const Epilogue& epilogue, const Tensor& out) const {
    ASSIGN_OR_RETURN(const Tensor image,
                     IsPaddedEvenly(window) ? input : PadInAdvance(input, window));
    ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(window, image));
    ASSIGN_OR_RETURN(const Tensor arranged,
                     arranged_filter_.has_value() ? arranged_filter_ : ForCudnn(filter));
    DeviceContext::Current().Add(
        Convolve{geometry, allow_tf32_, AddressOf(image), AddressOf(arranged), AddressOf(out)});
    epilogue.ApplyTo(out);
    return absl::OkStatus();
  }

  WindowAttrs attrs_;
  bool is_depthwise_;
  bool allow_tf32_;
  FusedOps fused_;
  Tensor arranged_filter_;  // This is set if the filter is a constant.
};

absl::Status RunPool(const WindowAttrs& attrs, const Shape& sizes, Pool::Rule rule,
                     KernelContext& context) {
  const Tensor& input = context.input(0);
  if (input.rank() != 4) return Decline();
  ASSIGN_OR_RETURN(const Window window, OrDecline(attrs.Slide(input.shape(), sizes)));
  for (const WindowAxis& axis : window.used_axes()) {
    if (std::max(axis.pad_before, axis.pad_after) >= axis.size) return Decline();
  }
  ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(window, input));
  ASSIGN_OR_RETURN(const Tensor out, Tensor::Allocate(input.dtype(), OutputShape(window)));
  Launch(Pool{geometry, rule, AddressOf(input), AddressOf(out)});
  return context.SetOutput(0, out);
}

Pool::Rule RuleOf(const Node& node) {
  if (node.op == "AvgPool") return Pool::Rule::kMean;
  if (HasHint(node, kKeepsNanHint)) return Pool::Rule::kMaximum;
  return HasHint(node, kPadsWithZerosHint) ? Pool::Rule::kLargestOrPadding
                                           : Pool::Rule::kLargestNumber;
}

DeviceOp Pooling() {
  const auto create = [](const KernelSetup& setup) -> absl::StatusOr<Compute> {
    const Node& node = setup.node;
    ASSIGN_OR_RETURN(const WindowAttrs attrs,
                     WindowAttrs::Create(node, 2, node.Get<std::vector<int64_t>>("strides")));
    ASSIGN_OR_RETURN(const Shape sizes,
                     attrs.Spatial(node.Get<std::vector<int64_t>>("ksize"), "ksize"));
    const Pool::Rule rule = RuleOf(node);
    return [=](KernelContext& context) { return RunPool(attrs, sizes, rule, context); };
  };
  return {create, FusedOps::Accepts};
}

DeviceOp Convolving(bool is_depthwise) {
  return {[=](const KernelSetup& setup) { return Convolution::Create(setup, is_depthwise); },
          FusedOps::Accepts, /*uses_library=*/true};
}

}  // namespace

void AddWindowOps(DeviceOps& ops) {
  ops["Conv2D"] = ops["_FusedConv2D"] = Convolving(/*is_depthwise=*/false);
  ops["DepthwiseConv2dNative"] = ops["_FusedDepthwiseConv2dNative"] = Convolving(true);
  ops["MaxPool"] = ops["AvgPool"] = Pooling();
}

}  // namespace graphtap::gpu
