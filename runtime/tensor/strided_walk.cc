#include "runtime/tensor/strided_walk.h"

namespace graphtap {

Shape BroadcastStrides(const Shape& shape, size_t rank) {
  Shape strides(rank, 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (size != 1) strides[rank - back] = stride;
    stride *= size;
  }
  return strides;
}

void WalkStrided(const Shape& shape, const Shape& first_strides, const Shape& second_strides,
                 absl::FunctionRef<void(const Stretch&)> visit) {
  struct Axis {
    int64_t size;
    std::array<int64_t, 2> strides;
    int64_t index = 0;
  };
  absl::InlinedVector<Axis, 4> axes;  // Innermost first.
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 0) return;
    if (shape[i] == 1) continue;
    const auto continues = [&](const Axis& inner) {
      return first_strides[i] == inner.strides[0] * inner.size &&
             second_strides[i] == inner.strides[1] * inner.size;
    };
    if (!axes.empty() && continues(axes.back())) {
      axes.back().size *= shape[i];
    } else {
      axes.push_back({shape[i], {first_strides[i], second_strides[i]}});
    }
  }
  if (axes.empty()) axes.push_back({1, {0, 0}});

  Stretch stretch{.length = axes[0].size, .strides = axes[0].strides};
  for (size_t carried = 0; carried < axes.size(); stretch.position += stretch.length) {
    visit(stretch);
    for (carried = 1; carried < axes.size(); ++carried) {
      Axis& axis = axes[carried];
      const int64_t move = axis.index + 1 < axis.size ? 1 : -axis.index;
      axis.index += move;
      stretch.offsets[0] += move * axis.strides[0];
      stretch.offsets[1] += move * axis.strides[1];
      if (move == 1) break;
    }
  }
}

}  // namespace graphtap
