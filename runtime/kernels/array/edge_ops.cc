// Ops that pad, mirror or rotate a tensor along its axes.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/margins.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

absl::StatusOr<Margins> ReadPaddings(const KernelContext& context) {
  const int rank = context.input(0).rank();
  return Margins::Read(context.input(1), rank, 0, rank);
}

absl::Status Pad(KernelContext& context) {
  ASSIGN_OR_RETURN(const Margins margins, ReadPaddings(context));
  const Tensor value = context.input_count() > 2 ? context.input(2) : Tensor();
  RETURN_IF_ERROR(CheckRank(value, 0, "constant_values"));
  return context.SetOutput(0, Padded(context.input(0), margins, value));
}

// Fills `count` indices from `to` upwards with those from `from` downwards.
void Mirror(Tensor& tensor, int axis, int64_t from, int64_t to, int64_t count) {
  Shape shape = tensor.shape();
  shape[axis] = count;
  View target = RowMajor(tensor.shape());
  View source = target;
  target.offset = to * target.strides[axis];
  source.offset = from * source.strides[axis];
  source.strides[axis] *= -1;
  CopyBlock(shape, tensor, source, tensor, target);
}

KernelOr CreateMirrorPad(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string mode,
                   ReadChoice(setup.node, "mode", {"REFLECT", "SYMMETRIC"}));
  const int skipped = mode == "REFLECT" ? 1 : 0;  // The edge itself is not repeated.
  return MakeKernel([skipped](KernelContext& context) -> absl::Status {
    const Tensor& input = context.input(0);
    ASSIGN_OR_RETURN(const Margins margins, ReadPaddings(context));
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (std::max(margins.before[axis], margins.after[axis]) > input.dim(axis) - skipped) {
        return InvalidArgument("paddings must be ", skipped == 1 ? "less" : "no greater",
                               " than the dimension size: ", margins.before[axis], ", ",
                               margins.after[axis], " for ", input.dim(axis));
      }
    }
    ASSIGN_OR_RETURN(Tensor output, Padded(input, margins));
    for (int axis = 0; axis < input.rank() && input.size() > 0; ++axis) {
      const int64_t begin = margins.before[axis];
      const int64_t end = begin + input.dim(axis);
      Mirror(output, axis, 2 * begin - 1 + skipped, 0, begin);
      Mirror(output, axis, end - 1 - skipped, end, margins.after[axis]);
    }
    return context.SetOutput(0, std::move(output));
  });
}

absl::Status Reverse(KernelContext& context) {
  const Tensor& input = context.input(0);
  if (input.size() == 0 || input.rank() == 0) return context.SetOutput(0, input);
  ASSIGN_OR_RETURN(const Shape axes, ReadVector(context.input(1), "axis"));
  View view = RowMajor(input.shape());
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, input.rank()));
    if (view.strides[axis] < 0) return InvalidArgument("axis ", axis, " specified more than once.");
    view.offset += (input.dim(axis) - 1) * view.strides[axis];
    view.strides[axis] *= -1;
  }
  return context.SetOutput(0, Extracted(input, view, input.shape()));
}

absl::Status ReverseSequence(KernelContext& context, int64_t seq_dim, int64_t batch_dim) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const Indices lengths, Indices::Read(context.input(1), 1, "seq_lengths"));
  if (seq_dim == batch_dim || std::min(seq_dim, batch_dim) < 0 ||
      std::max(seq_dim, batch_dim) >= input.rank()) {
    return InvalidArgument("seq_dim and batch_dim must be two axes in [0, ", input.rank(),
                           "), not ", seq_dim, " and ", batch_dim);
  }
  Shape shape = input.shape();
  if (lengths.size() != shape[batch_dim]) {
    return InvalidArgument("Length of seq_lengths != input.dims(", batch_dim, "), (",
                           lengths.size(), " vs. ", shape[batch_dim], ")");
  }
  if (const int64_t limit = shape[seq_dim];
      std::ranges::any_of(lengths, [=](int64_t length) { return length < 0 || length > limit; })) {
    return InvalidArgument("seq_lengths must be in [0, ", limit, "]");
  }
  ASSIGN_OR_RETURN(Tensor output, Cloned(input));
  View target = RowMajor(shape);
  View source = target;
  source.strides[seq_dim] *= -1;
  shape[batch_dim] = 1;
  for (int64_t i = 0; i < lengths.size(); ++i) {
    shape[seq_dim] = lengths[i];
    target.offset = i * target.strides[batch_dim];
    source.offset = target.offset + (lengths[i] - 1) * target.strides[seq_dim];
    CopyBlock(shape, input, source, output, target);
  }
  return context.SetOutput(0, std::move(output));
}

absl::Status Roll(KernelContext& context) {
  Tensor rolled = context.input(0);
  RETURN_IF_ERROR(CheckMinRank(rolled, 1, "input"));
  if (context.input(1).rank() > 1 || context.input(1).shape() != context.input(2).shape()) {
    return InvalidArgument("shift and axis must be scalars, or vectors of the same size");
  }
  ASSIGN_OR_RETURN(const Indices shifts, Indices::Read(context.input(1)));
  ASSIGN_OR_RETURN(const Indices axes, Indices::Read(context.input(2)));
  Shape totals(rolled.rank());
  for (int64_t i = 0; i < axes.size(); ++i) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(axes[i], rolled.rank()));
    const int64_t size = rolled.size() == 0 ? 1 : rolled.dim(axis);
    totals[axis] = (totals[axis] + shifts[i] % size + size) % size;
  }
  for (int axis = 0; axis < rolled.rank(); ++axis) {
    if (totals[axis] == 0) continue;
    const int64_t cut = rolled.dim(axis) - totals[axis];
    ASSIGN_OR_RETURN(const Tensor head, SlicedAlong(rolled, axis, 0, cut));
    ASSIGN_OR_RETURN(const Tensor tail, SlicedAlong(rolled, axis, cut, totals[axis]));
    ASSIGN_OR_RETURN(rolled, Tensor::Allocate(rolled.dtype(), rolled.shape()));
    PlaceAlong(tail, axis, 0, rolled);
    PlaceAlong(head, axis, totals[axis], rolled);
  }
  return context.SetOutput(0, std::move(rolled));
}

}  // namespace

void RegisterEdgeOps(Registry& registry) {
  registry.Add(PureOp("Pad(input: T, paddings: Tpaddings) -> (output: T); Tpaddings=int32")
                   .OnlyMovesElements(),
               Stateless(Pad));
  registry.Add(PureOp("PadV2(input: T, paddings: Tpaddings, constant_values: T) -> (output: T); "
                      "Tpaddings=int32")
                   .OnlyMovesElements(),
               Stateless(Pad));
  registry.Add(PureOp("MirrorPad(input: T, paddings: Tpaddings) -> (output: T); Tpaddings=int32, "
                      "mode: string"),
               CreateMirrorPad);
  registry.Add(PureOp("ReverseV2(tensor: T, axis: Tidx) -> (output: T); Tidx=int32"),
               Stateless(Reverse));
  registry.Add(PureOp("ReverseSequence(input: T, seq_lengths: Tlen) -> (output: T); seq_dim: int, "
                      "batch_dim=0, Tlen=int64"),
               WithAttrs(ReverseSequence, "seq_dim", "batch_dim"));
  registry.Add(PureOp("Roll(input: T, shift: Tshift, axis: Taxis) -> (output: T)"),
               Stateless(Roll));
}

}  // namespace graphtap
