#include "runtime/cpu/window.h"

namespace graphtap {

void Window::ForEachPosition(int64_t begin, int64_t end, Visitor visit) const {
  if (channels == 0) return;
  const auto& [depth, height, width] = axes;
  for (int64_t pixel = begin; pixel < end; ++pixel) {
    const auto [row, x] = std::div(pixel, width.output);
    const auto [plane, y] = std::div(row, height.output);
    const auto [image, z] = std::div(plane, depth.output);
    const auto [first_k, end_k] = width.PositionsInside(x);
    for (auto [i, end_i] = depth.PositionsInside(z); i < end_i; ++i) {
      const int64_t input_plane = image * depth.input + depth.Origin(z) + i * depth.dilation;
      for (auto [j, end_j] = height.PositionsInside(y); j < end_j; ++j) {
        const int64_t input_row =
            input_plane * height.input + height.Origin(y) + j * height.dilation;
        for (int64_t k = first_k; k < end_k; ++k) {
          visit(pixel, input_row * width.input + width.Origin(x) + k * width.dilation,
                (i * height.size + j) * width.size + k);
        }
      }
    }
  }
}

}  // namespace graphtap
