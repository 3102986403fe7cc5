// Ops that join tensors along an axis, or split one.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/parallel_copy.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/plan/step.h"

namespace graphtap {
namespace {

int OutputCount(const KernelContext& context) {
  return static_cast<int>(context.node().outputs.size());
}

absl::Status Pack(KernelContext& context, int64_t given_axis) {
  const int count = context.input_count();
  if (count == 0) return InvalidArgument("there is nothing to pack");
  const Tensor& first = context.input(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, first.rank() + 1));
  for (int i = 1; i < count; ++i) {
    if (context.input(i).shape() == first.shape()) continue;
    return InvalidArgument(
        "Shapes of all inputs must match: values[0].shape = ", ShapeText(first.shape()),
        " != values[", i, "].shape = ", ShapeText(context.input(i).shape()));
  }
  Shape shape = first.shape();
  shape.insert(shape.begin() + axis, count);
  if (count == 1 && shape.size() <= kMaxRank) return context.SetOutput(0, first.Reshaped(shape));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, std::move(shape)));
  for (int i = 0; i < count; ++i) PlaceAlong(context.input(i), axis, i, *output);
  return absl::OkStatus();
}

absl::Status Unpack(KernelContext& context, int64_t given_axis) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, input.rank()));
  if (input.dim(axis) != OutputCount(context)) {
    return InvalidArgument("Input shape axis ", axis, " must equal ", OutputCount(context),
                           ", got shape ", ShapeText(input.shape()));
  }
  for (int i = 0; i < OutputCount(context); ++i) {
    RETURN_IF_ERROR(context.SetOutput(i, Selected(input, axis, i)));
  }
  return absl::OkStatus();
}

// Adds part number `index` to the shape of the whole.
absl::Status Extend(Shape& whole, const Shape& part, int axis, int index) {
  if (part.size() != whole.size()) {
    return InvalidArgument("Ranks of all input tensors should match: shape[0] has rank ",
                           whole.size(), " vs. shape[", index, "] = ", ShapeText(part));
  }
  for (int i = 0; i < std::ssize(part); ++i) {
    if (i == axis || part[i] == whole[i]) continue;
    return InvalidArgument("Dimension ", i, " in both shapes must be equal: shape[0] has ",
                           whole[i], " vs. shape[", index, "] = ", ShapeText(part));
  }
  ASSIGN_OR_RETURN(whole[axis], AddSizes(whole[axis], part[axis]));
  return absl::OkStatus();
}

absl::Status Concatenate(KernelContext& context, int first_value, int axis_input) {
  const int count = context.input_count() - 1;
  if (count == 0) return InvalidArgument("there is nothing to concatenate");
  const auto part = [&](int i) -> const Tensor& { return context.input(first_value + i); };
  ASSIGN_OR_RETURN(const int64_t given_axis, ReadIndex(context.input(axis_input), "axis"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, part(0).rank()));
  Shape shape = part(0).shape();
  for (int i = 1; i < count; ++i) RETURN_IF_ERROR(Extend(shape, part(i).shape(), axis, i));
  for (int i = 0; i < count; ++i) {
    if (part(i).shape() == shape) return context.SetOutput(0, part(i));
  }
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, std::move(shape)));
  if (output->size() == 0) return absl::OkStatus();
  const int64_t rows = Product(output->shape(), 0, axis);
  const int64_t row_size = output->size() / rows;
  const ThreadGroup workers(context.step().threads(), rows > 1 ? CopyWork(*output) : 0);
  workers.ParallelFor(rows, [&](int64_t begin, int64_t end) {
    int64_t at = begin * row_size;
    for (int i = 0; i < count; ++i) {
      const int64_t width = part(i).size() / rows;
      if (width == 0) continue;
      CopyBlock({end - begin, width}, part(i), {begin * width, {width, 1}}, *output,
                {std::exchange(at, at + width), {row_size, 1}});
    }
  });
  return absl::OkStatus();
}

absl::Status Concat(KernelContext& context) { return Concatenate(context, 1, 0); }

absl::Status ConcatV2(KernelContext& context) {
  return Concatenate(context, 0, context.input_count() - 1);
}

absl::Status ConcatOffset(KernelContext& context) {
  if (OutputCount(context) == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int64_t given_axis, ReadIndex(context.input(0), "concat_dim"));
  ASSIGN_OR_RETURN(Shape whole, ReadVector(context.input(1), "shape"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, static_cast<int>(whole.size())));
  whole[axis] = 0;
  Shape offset(whole.size());
  for (int i = 0; i < OutputCount(context); ++i) {
    offset[axis] = whole[axis];
    RETURN_IF_ERROR(SetIndices(context, i, {std::ssize(offset)}, offset));
    ASSIGN_OR_RETURN(const Shape part, ReadVector(context.input(i + 1), "shape"));
    RETURN_IF_ERROR(Extend(whole, part, axis, i));
  }
  return absl::OkStatus();
}

absl::Status Split(KernelContext& context) {
  const Tensor& input = context.input(1);
  const int count = OutputCount(context);
  ASSIGN_OR_RETURN(const int64_t given_axis, ReadIndex(context.input(0), "split_dim"));
  ASSIGN_OR_RETURN(const int axis, ResolveSplitAxis(input, given_axis, count));
  const int64_t size = input.dim(axis) / count;
  for (int i = 0; i < count; ++i) {
    RETURN_IF_ERROR(context.SetOutput(i, SlicedAlong(input, axis, i * size, size)));
  }
  return absl::OkStatus();
}

// Works out the one size that may be -1.
absl::Status CompleteSizes(int64_t total, Shape& sizes) {
  int64_t* unknown = nullptr;
  int64_t known = 0;
  for (int64_t& size : sizes) {
    if (size < -1) return InvalidArgument("Split size must be >= 0. Got: ", size);
    if (size >= 0) {
      ASSIGN_OR_RETURN(known, AddSizes(known, size));
    } else if (unknown == nullptr) {
      unknown = &size;
    } else {
      return InvalidArgument("There can only be one -1 in the input.");
    }
  }
  if (unknown == nullptr ? known != total : known > total) {
    return InvalidArgument("Determined shape must match input shape along split_dim (", total,
                           "), or be less than it if one size is -1. Got: ", known);
  }
  if (unknown != nullptr) *unknown = total - known;
  return absl::OkStatus();
}

absl::Status SplitV(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Shape sizes, ReadVector(context.input(1), "size_splits"));
  if (std::ssize(sizes) != OutputCount(context)) {
    return InvalidArgument("size_splits has ", sizes.size(), " elements, but num_split is ",
                           OutputCount(context));
  }
  ASSIGN_OR_RETURN(const int64_t given_axis, ReadIndex(context.input(2), "split_dim"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, input.rank()));
  RETURN_IF_ERROR(CompleteSizes(input.dim(axis), sizes));
  int64_t at = 0;
  for (int i = 0; i < OutputCount(context); at += sizes[i++]) {
    RETURN_IF_ERROR(context.SetOutput(i, SlicedAlong(input, axis, at, sizes[i])));
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterJoinOps(Registry& registry) {
  registry.Add(PureOp("Pack(values: N*T) -> (output: T); axis=0").OnlyMovesElements(),
               WithAttrs(Pack, "axis"));
  registry.Add(PureOp("Unpack(value: T) -> (output: num*T); axis=0").OnlyMovesElements(),
               WithAttrs(Unpack, "axis"));
  registry.Add(PureOp("Concat(concat_dim: int32, values: N*T) -> (output: T)"), Stateless(Concat));
  registry.Add(
      PureOp("ConcatV2(values: N*T, axis: Tidx) -> (output: T); Tidx=int32").OnlyMovesElements(),
      Stateless(ConcatV2));
  registry.Add(PureOp("ConcatOffset(concat_dim: int32, shape: N*shape_type) -> "
                      "(offset: N*shape_type); shape_type=int32"),
               Stateless(ConcatOffset));
  registry.Add(
      PureOp("Split(split_dim: int32, value: T) -> (output: num_split*T)").OnlyMovesElements(),
      Stateless(Split));
  registry.Add(PureOp("SplitV(value: T, size_splits: Tlen, split_dim: int32) -> "
                      "(output: num_split*T); Tlen=int64")
                   .OnlyMovesElements(),
               Stateless(SplitV));
}

}  // namespace graphtap
