#include "runtime/kernels/math/unary.h"

#include "runtime/cpu/thread_group.h"
#include "runtime/kernels/fill_output.h"
#include "runtime/plan/step.h"

namespace graphtap {

void MapTensor(FloatMap map, const Tensor& x, Tensor& out, int threads) {
  const float* const from = x.values<float>().data();
  float* const to = out.mutable_values<float>().data();
  if (x.size() == 1) return MapFloats(map, from, to, 1);
  ThreadGroup(threads, x.size() / 2).ParallelFor(x.size(), [&](int64_t begin, int64_t end) {
    MapFloats(map, from + begin, to + begin, end - begin);
  });
}

KernelOr MakeUnaryKernel(UnaryLoop loop, FloatMap map, DType dtype) {
  if (dtype == DType::kFloat && map.kind != FloatMap::kNone) {
    return MakeKernel([map](KernelContext& context) {
      const Tensor& x = context.input(0);
      return FillOutput(context, x.shape(),
                        [&](Tensor& out) { MapTensor(map, x, out, context.step().threads()); });
    });
  }
  if (loop == nullptr) return NoKernelFor(dtype);
  return MakeKernel([loop](KernelContext& context) {
    const Tensor& x = context.input(0);
    return FillOutput(context, x.shape(), [&](Tensor& out) {
      if (x.size() == 1) return loop(x, out, 0, 1);
      ThreadGroup(context.step().threads(), x.size())
          .ParallelFor(x.size(), [&](int64_t begin, int64_t end) { loop(x, out, begin, end); });
    });
  });
}

}  // namespace graphtap
