#include "runtime/kernels/binary.h"

#include "base/status.h"

namespace graphtap {

std::optional<Shape> BroadcastShape(const Shape& x, const Shape& y) {
  if (x.size() < y.size()) return BroadcastShape(y, x);
  Shape shape = x;
  for (size_t i = 0; i < y.size(); ++i) {
    int64_t& size = shape[x.size() - y.size() + i];
    if (size == 1) size = y[i];
    if (y[i] != size && y[i] != 1) return std::nullopt;
  }
  return shape;
}

void RunBinaryLoop(BinaryLoop loop, const Tensor& x, const Tensor& y, Tensor& out) {
  if (x.size() == out.size() && y.size() == out.size()) {
    loop(x, y, {.length = out.size(), .strides = {1, 1}}, out);
    return;
  }
  WalkStrided(out.shape(), BroadcastStrides(x.shape(), out.rank()),
              BroadcastStrides(y.shape(), out.rank()),
              [&](const Stretch& stretch) { loop(x, y, stretch, out); });
}

absl::Status ComputeBinary(BinaryLoop loop, KernelContext& context) {
  const Tensor& x = context.input(0);
  const Tensor& y = context.input(1);
  const std::optional<Shape> shape = BroadcastShape(x.shape(), y.shape());
  if (!shape) {
    return InvalidArgument("Incompatible shapes: ", ShapeText(x.shape()), " vs. ",
                           ShapeText(y.shape()));
  }
  ASSIGN_OR_RETURN(Tensor* const out, context.ReuseInputOrAllocate(*shape));
  RunBinaryLoop(loop, x, y, *out);
  return absl::OkStatus();
}

KernelOr MakeBinaryKernel(const absl::StatusOr<BinaryLoop>& loop) {
  RETURN_IF_ERROR(loop.status());
  return MakeKernel(
      [loop = *loop](KernelContext& context) { return ComputeBinary(loop, context); });
}

}  // namespace graphtap
