// Ops that make a tensor from a shape and a few values.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/range.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/lists/container.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

absl::Status Fill(KernelContext& context) {
  const Tensor& dims = context.input(0);
  const Tensor& value = context.input(1);
  // Old graphs mix up scalars and vectors of one element.
  if (dims.rank() > 1) return CheckRank(dims, 1, "dims");
  if (value.rank() > 1 || value.size() != 1) return CheckRank(value, 0, "value");
  ASSIGN_OR_RETURN(Shape shape, ReadIndices(dims));
  return context.SetOutput(0, Filled(value, std::move(shape)));
}

absl::Status ZerosLike(KernelContext& context) {
  return context.SetOutput(0, Zeroed(context.input(0)));
}

absl::Status OnesLike(KernelContext& context) {
  return context.SetOutput(0, Ones(context.input(0).dtype(), context.input(0).shape()));
}

template <typename T>
absl::Status RangeOf(KernelContext& context) {
  const Widened<T> start = Widen(context.input(0).values<T>()[0]);
  const Widened<T> limit = Widen(context.input(1).values<T>()[0]);
  const Widened<T> delta = Widen(context.input(2).values<T>()[0]);
  ASSIGN_OR_RETURN(const int64_t count, CountSteps<T>(start, limit, delta));
  if (count == 0 && (delta > 0 ? start > limit : start < limit)) {
    return InvalidArgument(delta > 0 ? "Requires start <= limit when delta > 0: "
                                     : "Requires start >= limit when delta < 0: ",
                           start, "/", limit);
  }
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, {count}));
  T* const values = output->mutable_values<T>().data();
  for (int64_t i = 0; i < count; ++i) {
    const Widened<T> offset = Multiply()(Rounded<T>(static_cast<Widened<T>>(i)), delta);
    values[i] = static_cast<T>(Add()(start, Rounded<T>(offset)));
  }
  return absl::OkStatus();
}

absl::Status Range(KernelContext& context) {
  for (int i = 0; i < 3; ++i) {
    const Tensor& input = context.input(i);
    if (input.rank() > 1 || input.size() != 1) return CheckRank(input, 0, "start, limit and delta");
  }
  absl::Status status;
  const DType dtype = context.input(0).dtype();
  const bool known = Dispatch(kFloatTypes + Types<int32_t, int64_t>(), dtype,
                              [&]<typename T>() { status = RangeOf<T>(context); });
  return known ? status : NoKernelFor(dtype);
}

absl::Status LinSpace(KernelContext& context) {
  RETURN_IF_ERROR(CheckRank(context.input(0), 0, "start"));
  RETURN_IF_ERROR(CheckRank(context.input(1), 0, "stop"));
  ASSIGN_OR_RETURN(const int64_t count, ReadCount(context.input(2), "num"));
  if (count == 0) return InvalidArgument("Requires num > 0: 0");
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, {count}));
  const bool known = Dispatch(Types<float, double>(), output->dtype(), [&]<typename T>() {
    const T start = context.input(0).values<T>()[0];
    const T stop = context.input(1).values<T>()[0];
    const std::span<T> values = output->mutable_values<T>();
    const T step = (stop - start) / static_cast<T>(count - 1);
    for (int64_t i = 1; i < count - 1; ++i) values[i] = start + step * static_cast<T>(i);
    values.back() = stop;
    values.front() = start;
  });
  return known ? absl::OkStatus() : NoKernelFor(output->dtype());
}

absl::Status OneHot(KernelContext& context, int64_t given_axis) {
  ASSIGN_OR_RETURN(const Indices indices, Indices::Read(context.input(0)));
  const int64_t rank = std::ssize(indices.shape());
  if (given_axis < -1 || given_axis > rank) {
    return InvalidArgument("Expected axis to be -1 or between [0, ", rank + 1,
                           ").  But received: ", given_axis);
  }
  ASSIGN_OR_RETURN(const int64_t depth, ReadCount(context.input(1), "depth"));
  RETURN_IF_ERROR(CheckRank(context.input(2), 0, "on_value"));
  RETURN_IF_ERROR(CheckRank(context.input(3), 0, "off_value"));
  const int64_t axis = given_axis == -1 ? rank : given_axis;
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, depth);
  ASSIGN_OR_RETURN(Tensor output, Filled(context.input(3), std::move(shape)));
  const int64_t inner = Product(indices.shape(), axis);
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= depth) continue;
    CopyElements(context.input(2), 0, output, (i / inner * depth + indices[i]) * inner + i % inner,
                 1);
  }
  return context.SetOutput(0, std::move(output));
}

}  // namespace

void RegisterFillOps(Registry& registry) {
  registry.Add(PureOp("Fill(dims: index_type, value: T) -> (output: T); index_type=int32")
                   .OnlyMovesElements(),
               Stateless(Fill));
  registry.Add(PureOp("ZerosLike(x: T) -> (y: T)").Elementwise(), Stateless(ZerosLike));
  registry.Add(PureOp("OnesLike(x: T) -> (y: T)"), Stateless(OnesLike));
  registry.Add(PureOp("Range(start: Tidx, limit: Tidx, delta: Tidx) -> (output: Tidx); Tidx=int32"),
               Stateless(Range));
  registry.Add(PureOp("LinSpace(start: T, stop: T, num: Tidx) -> (output: T); Tidx=int32"),
               Stateless(LinSpace));
  registry.Add(PureOp("OneHot(indices: TI, depth: int32, on_value: T, off_value: T) -> "
                      "(output: T); axis=-1, TI=int64"),
               WithAttrs(OneHot, "axis"));
}

}  // namespace graphtap
