#include "runtime/kernels/binary.h"

#include "base/status.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/kernels/fill_output.h"
#include "runtime/plan/step.h"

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

absl::Status IncompatibleShapes(const Shape& x, const Shape& y) {
  return InvalidArgument("Incompatible shapes: ", ShapeText(x), " vs. ", ShapeText(y));
}

void RunBinaryLoop(BinaryLoop loop, const Tensor& x, const Tensor& y, Tensor& out, int threads) {
  const int64_t size = out.size();
  if (size == 1) return loop(x, y, {.length = 1}, out);
  const ThreadGroup workers(threads, size / 4);
  const auto is_flat = [&](const Tensor& operand) {
    return operand.size() == size || operand.size() == 1;
  };
  if (is_flat(x) && is_flat(y)) {
    const int64_t x_step = x.size() == size ? 1 : 0;
    const int64_t y_step = y.size() == size ? 1 : 0;
    return workers.ParallelFor(size, [&](int64_t begin, int64_t end) {
      loop(x, y, {begin, end - begin, {begin * x_step, begin * y_step}, {x_step, y_step}}, out);
    });
  }
  // Threads share the first axis that has more than one element.
  const Shape x_strides = BroadcastStrides(x.shape(), out.rank());
  const Shape y_strides = BroadcastStrides(y.shape(), out.rank());
  if (size == 0) return;
  size_t axis = 0;
  while (out.shape()[axis] == 1) ++axis;
  workers.ParallelFor(out.shape()[axis], [&](int64_t begin, int64_t end) {
    Shape part = out.shape();
    part[axis] = end - begin;
    WalkStrided(part, x_strides, y_strides, [&](Stretch stretch) {
      stretch.position += begin * (size / out.shape()[axis]);
      stretch.offsets[0] += begin * x_strides[axis];
      stretch.offsets[1] += begin * y_strides[axis];
      loop(x, y, stretch, out);
    });
  });
}

absl::Status ComputeBinary(BinaryLoop loop, KernelContext& context) {
  const Tensor& x = context.input(0);
  const Tensor& y = context.input(1);
  std::optional<Shape> broadcast;
  if (x.rank() > 0 && y.rank() > 0) {
    broadcast = BroadcastShape(x.shape(), y.shape());
    if (!broadcast) return IncompatibleShapes(x.shape(), y.shape());
  }
  return FillOutput(context, broadcast ? *broadcast : (x.rank() > 0 ? x : y).shape(),
                    [&](Tensor& out) { RunBinaryLoop(loop, x, y, out, context.step().threads()); });
}

OpDef ArithmeticOp(absl::string_view name) {
  return PureOp(absl::StrCat(name, "(x: T, y: T) -> (z: T)")).Elementwise();
}

KernelOr MakeBinaryKernel(const absl::StatusOr<BinaryLoop>& loop) {
  RETURN_IF_ERROR(loop.status());
  return MakeKernel([loop = *loop](KernelContext& context) {
    const Tensor& x = context.input(0);
    const Tensor& y = context.input(1);
    if (x.rank() > 0 || y.rank() > 0) return ComputeBinary(loop, context);
    // Counters and conditions are scalars, and most of their time would go to broadcasting.
    return FillOutput(context, x.shape(), [&](Tensor& out) { loop(x, y, {.length = 1}, out); });
  });
}

}  // namespace graphtap
