// The attributes that convolutions and poolings share.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/window.h"

namespace graphtap {

// Returns whether the node's data_format has the channels before the height and width.
absl::StatusOr<bool> HasChannelsFirst(const Node& node);

class WindowAttrs {
 public:
  // `rank` counts the spatial axes. `strides` are as the attribute has them.
  static absl::StatusOr<WindowAttrs> Create(const Node& node, int rank,
                                            std::span<const int64_t> strides);

  // Returns the spatial entries of a list that has one for each axis. The other two must be 1.
  absl::StatusOr<Shape> Spatial(std::span<const int64_t> values, absl::string_view name) const;

  // Returns how a window of `sizes` slides over `input`, which has its channels last.
  absl::StatusOr<Window> Slide(const Shape& input, std::span<const int64_t> sizes) const;

  // Does the same for a convolution. `filter` has the rank of `input`.
  absl::StatusOr<Window> SlideFilter(const Shape& input, const Tensor& filter,
                                     bool is_depthwise) const;

  // These convert between the node's data_format and channels last. The first two check the rank.
  absl::StatusOr<Shape> ToChannelsLast(Shape shape) const;
  absl::StatusOr<Tensor> ToChannelsLast(const Tensor& tensor) const;
  absl::StatusOr<Tensor> FromChannelsLast(const Tensor& tensor) const;

  int rank() const { return rank_; }
  bool channels_first() const { return channels_first_; }

 private:
  absl::Status ReadPadding(const Node& node);

  int rank_ = 2;
  bool channels_first_ = false;
  bool is_same_ = false;
  std::array<WindowAxis, 3> axes_;
};

// Returns the shape of the window's output, with its channels last.
Shape OutputShape(const Window& window);

}  // namespace graphtap
