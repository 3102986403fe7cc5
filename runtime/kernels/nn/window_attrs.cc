#include "runtime/kernels/nn/window_attrs.h"

#include "base/status.h"
#include "runtime/tensor/axis_order.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// With this limit, no product of two of a window's figures overflows.
constexpr int64_t kMaxFigure = std::numeric_limits<int32_t>::max();

}  // namespace

absl::StatusOr<bool> HasChannelsFirst(const Node& node) {
  const auto format = node.Get<std::string>("data_format");
  if (format == "NHWC" || format == "NDHWC") return false;
  if (format == "NCHW" || format == "NCDHW") return true;
  return InvalidArgument("Invalid data format '", format, "'");
}

absl::StatusOr<WindowAttrs> WindowAttrs::Create(const Node& node, int rank,
                                                std::span<const int64_t> strides) {
  WindowAttrs attrs;
  attrs.rank_ = rank;
  ASSIGN_OR_RETURN(attrs.channels_first_, HasChannelsFirst(node));
  ASSIGN_OR_RETURN(const Shape steps, attrs.Spatial(strides, "strides"));
  Shape dilations(rank, 1);
  if (node.op_def->attrs.contains("dilations")) {
    ASSIGN_OR_RETURN(dilations,
                     attrs.Spatial(node.Get<std::vector<int64_t>>("dilations"), "dilations"));
  }
  for (int i = 0; i < rank; ++i)
    attrs.axes_[3 - rank + i] = {.stride = steps[i], .dilation = dilations[i]};
  RETURN_IF_ERROR(attrs.ReadPadding(node));
  return attrs;
}

absl::Status WindowAttrs::ReadPadding(const Node& node) {
  const auto padding = node.Get<std::string>("padding");
  is_same_ = padding == "SAME";
  std::vector<int64_t> pads;
  if (node.op_def->attrs.contains("explicit_paddings"))
    pads = node.Get<std::vector<int64_t>>("explicit_paddings");
  if ((is_same_ || padding == "VALID") && pads.empty()) return absl::OkStatus();
  if (padding != "EXPLICIT" || std::ssize(pads) != 2 * (rank_ + 2)) {
    return InvalidArgument(
        "padding must be SAME, VALID, or EXPLICIT with two explicit_paddings for each dimension");
  }
  if (channels_first_) std::rotate(pads.begin() + 2, pads.begin() + 4, pads.end());
  if (std::ranges::any_of(pads, [](int64_t pad) { return pad < 0 || pad > kMaxFigure; }) ||
      pads[0] + pads[1] + pads[2 * rank_ + 2] + pads.back() > 0) {
    return InvalidArgument(
        "explicit_paddings must not be negative, and must be 0 for the batch and depth");
  }
  for (int i = 0; i < rank_; ++i) {
    axes_[3 - rank_ + i].pad_before = pads[2 + 2 * i];
    axes_[3 - rank_ + i].pad_after = pads[3 + 2 * i];
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> WindowAttrs::Spatial(std::span<const int64_t> values,
                                           absl::string_view name) const {
  ASSIGN_OR_RETURN(const Shape all,
                   Within(name, ToChannelsLast(Shape(values.begin(), values.end()))));
  if (all.front() != 1 || all.back() != 1) {
    return absl::UnimplementedError(
        absl::StrCat(name, " must be 1 in the batch and depth dimensions"));
  }
  if (std::ranges::any_of(all, [](int64_t value) { return value < 1 || value > kMaxFigure; })) {
    return InvalidArgument(name, " must be from 1 to ", kMaxFigure, ", not ", ShapeText(all));
  }
  return Shape(all.begin() + 1, all.end() - 1);
}

absl::StatusOr<Window> WindowAttrs::Slide(const Shape& input,
                                          std::span<const int64_t> sizes) const {
  Window window{rank_, axes_, input.front(), input.back(), input.back()};
  for (int i = 0; i < rank_; ++i) {
    WindowAxis& axis = window.axes[3 - rank_ + i];
    axis.input = input[i + 1];
    axis.size = sizes[i];
    if (axis.input > kMaxFigure || axis.size > kMaxFigure)
      return InvalidArgument("a side of the input or of the window is over ", kMaxFigure);
    if (is_same_) {
      axis.output = (axis.input + axis.stride - 1) / axis.stride;
      const int64_t padding =
          std::max<int64_t>((axis.output - 1) * axis.stride + axis.span() - axis.input, 0);
      axis.pad_before = padding / 2;
      axis.pad_after = padding - axis.pad_before;
    } else {
      axis.output =
          (axis.input + axis.pad_before + axis.pad_after - axis.span() + axis.stride) / axis.stride;
    }
    if (axis.output < 0) {
      return InvalidArgument("Computed output size would be negative: ", axis.output,
                             " [input_size: ", axis.input, ", effective_filter_size: ", axis.span(),
                             ", stride: ", axis.stride, "]");
    }
  }
  return window;
}

absl::StatusOr<Window> WindowAttrs::SlideFilter(const Shape& input, const Tensor& filter,
                                                bool is_depthwise) const {
  ASSIGN_OR_RETURN(Window window, Slide(input, filter.shape()));
  const int64_t depth = filter.dim(-2);
  if (is_depthwise) {
    if (depth != window.channels) {
      return InvalidArgument("input and filter must have the same depth: ", window.channels, " vs ",
                             depth);
    }
    window.groups = depth;
    window.output_channels = depth * filter.dim(-1);
    return window;
  }
  if (depth == 0 || window.channels == 0 || window.channels % depth != 0) {
    return InvalidArgument(
        "input depth must be evenly divisible by filter depth: ", window.channels, " vs ", depth);
  }
  window.groups = window.channels / depth;
  window.output_channels = filter.dim(-1);
  if (window.output_channels % window.groups != 0) {
    return InvalidArgument("output depth must be evenly divisible by number of groups: ",
                           window.output_channels, " vs ", window.groups);
  }
  return window;
}

absl::StatusOr<Shape> WindowAttrs::ToChannelsLast(Shape shape) const {
  if (std::ssize(shape) != rank_ + 2)
    return InvalidArgument("must be ", rank_ + 2, "-dimensional: ", ShapeText(shape));
  return channels_first_ ? WithChannelsLast(std::move(shape)) : shape;
}

absl::StatusOr<Tensor> WindowAttrs::ToChannelsLast(const Tensor& tensor) const {
  if (tensor.rank() != rank_ + 2) return Within("input", ToChannelsLast(tensor.shape()).status());
  return channels_first_ ? Transposed(tensor, WithChannelsLast(AllAxes(rank_ + 2))) : tensor;
}

absl::StatusOr<Tensor> WindowAttrs::FromChannelsLast(const Tensor& tensor) const {
  return channels_first_ ? Transposed(tensor, WithChannelsFirst(AllAxes(rank_ + 2))) : tensor;
}

Shape OutputShape(const Window& window) {
  Shape shape = {window.batch};
  for (const WindowAxis& axis : window.used_axes()) shape.push_back(axis.output);
  shape.push_back(window.output_channels);
  return shape;
}

}  // namespace graphtap
