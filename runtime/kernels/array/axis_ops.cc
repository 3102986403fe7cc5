// Ops that add, drop, reorder or stretch axes.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/parallel_copy.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/plan/step.h"

namespace graphtap {
namespace {

absl::Status ExpandDims(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const int64_t dim, ReadIndex(context.input(1), "'dim'"));
  if (dim < -1 - input.rank() || dim > input.rank()) {
    return InvalidArgument("Tried to expand dim index ", dim, " for tensor with ", input.rank(),
                           " dimensions.");
  }
  Shape shape = input.shape();
  shape.insert(shape.begin() + (dim < 0 ? dim + input.rank() + 1 : dim), 1);
  RETURN_IF_ERROR(CountElements(shape).status());
  context.set_output(0, input.Reshaped(std::move(shape)));
  return absl::OkStatus();
}

absl::Status Squeeze(KernelContext& context, const std::vector<int64_t>& axes) {
  constexpr int64_t kDropped = -1;
  const Tensor& input = context.input(0);
  Shape shape = input.shape();
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, input.rank()));
    if (input.dim(axis) != 1) {
      return InvalidArgument("Can not squeeze dim[", axis, "], expected a dimension of 1, got ",
                             input.dim(axis));
    }
    shape[axis] = kDropped;
  }
  shape.erase(std::remove(shape.begin(), shape.end(), axes.empty() ? 1 : kDropped), shape.end());
  context.set_output(0, input.Reshaped(std::move(shape)));
  return absl::OkStatus();
}

absl::Status EnsureShape(KernelContext& context, const PartialShape& shape) {
  if (!shape.Admits(context.input(0).shape())) {
    return InvalidArgument("Shape of tensor ", ShapeText(context.input(0).shape()),
                           " is not compatible with expected shape ", shape.ToString(), ".");
  }
  context.Forward(0, 0);
  return absl::OkStatus();
}

KernelOr CreateBitcast(const KernelSetup& setup) {
  const DType from = setup.node.input_dtypes[0];
  const DType to = setup.node.outputs[0].dtype;
  // Not every byte is a bool.
  if (!IsOneOf(kNumberTypes + kBoolType, StorageType(from))) return NoKernelFor(from);
  if (!IsOneOf(kNumberTypes, StorageType(to))) return NoKernelFor(to);
  const auto from_bytes = static_cast<int64_t>(ElementBytes(from));
  const auto to_bytes = static_cast<int64_t>(ElementBytes(to));
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    Shape shape = context.input(0).shape();
    if (from_bytes > to_bytes) shape.push_back(from_bytes / to_bytes);
    if (from_bytes < to_bytes) {
      if (shape.empty() || shape.back() != to_bytes / from_bytes) {
        return InvalidArgument("Cannot bitcast from ", DTypeName(from), " to ", DTypeName(to),
                               ": shape ", ShapeText(shape));
      }
      shape.pop_back();
    }
    RETURN_IF_ERROR(CountElements(shape).status());
    context.set_output(0, context.input(0).Reinterpreted(to, std::move(shape)));
    return absl::OkStatus();
  });
}

absl::StatusOr<Tensor> TransposedInput(const KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Shape permutation, ReadVector(context.input(1), "perm"));
  if (std::ssize(permutation) != input.rank()) {
    return InvalidArgument("transpose expects a vector of size ", input.rank(),
                           ". But input(1) is a vector of size ", permutation.size());
  }
  for (int64_t& axis : permutation) {
    ASSIGN_OR_RETURN(axis, ResolveAxis(axis, input.rank()));
  }
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (std::ranges::count(permutation, axis) == 0) {
      return InvalidArgument(axis, " is missing from ", IndexText(permutation));
    }
  }
  return Transposed(input, permutation, ParallelCopier{context.step().threads()});
}

absl::Status Transpose(KernelContext& context) {
  return context.SetOutput(0, TransposedInput(context));
}

absl::Status ConjugateTranspose(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor transposed, TransposedInput(context));
  return context.SetOutput(0, Conjugated(transposed));
}

absl::Status InvertPermutation(KernelContext& context) {
  ASSIGN_OR_RETURN(const Indices x, Indices::Read(context.input(0), 1, "x"));
  RETURN_IF_ERROR(x.CheckAllBelow(x.size(), "x"));
  ASSIGN_OR_RETURN(Indices inverse, Indices::Zeros(x.shape()));
  for (int64_t i = 0; i < x.size(); ++i) inverse.mutable_data()[x[i]] = i;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (inverse[x[i]] != i) return InvalidArgument(x[i], " is duplicated in the input.");
  }
  return SetIndices(context, 0, inverse);
}

absl::Status Tile(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const Shape multiples, ReadVector(context.input(1), "multiples"));
  if (std::ssize(multiples) != input.rank()) {
    return InvalidArgument("Expected multiples argument to be a vector of length ", input.rank(),
                           " but got length ", multiples.size());
  }
  Shape shape = input.shape();
  // Each axis is split in two, and the outer half does not move through the input.
  Shape split;
  View view;
  const View whole = RowMajor(shape);
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (multiples[axis] < 0) {
      return InvalidArgument("Expected multiples[", axis, "] >= 0, but got ", multiples[axis]);
    }
    for (const auto& [size, stride] :
         {std::pair<int64_t, int64_t>(multiples[axis], 0), {shape[axis], whole.strides[axis]}}) {
      if (size == 1) continue;
      split.push_back(size);
      view.strides.push_back(stride);
    }
    ASSIGN_OR_RETURN(shape[axis], MultiplySizes(shape[axis], multiples[axis]));
  }
  if (shape == input.shape()) return context.SetOutput(0, input);
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, std::move(shape)));
  if (output->size() > 0) CopyBlock(split, input, view, *output, RowMajor(split));
  return absl::OkStatus();
}

absl::Status BroadcastTo(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Shape shape, ReadVector(context.input(1), "shape"));
  if (BroadcastShape(input.shape(), shape) != shape)
    return IncompatibleShapes(input.shape(), shape);
  return context.SetOutput(0, Broadcasted(input, std::move(shape)));
}

absl::Status BroadcastArgs(KernelContext& context) {
  ASSIGN_OR_RETURN(const Shape x, ReadVector(context.input(0), "s0"));
  ASSIGN_OR_RETURN(const Shape y, ReadVector(context.input(1), "s1"));
  const std::optional<Shape> shape = BroadcastShape(x, y);
  if (!shape) return IncompatibleShapes(x, y);
  return SetIndices(context, 0, {std::ssize(*shape)}, *shape);
}

// Finds the axes along which the gradient of each side must be summed.
absl::Status BroadcastGradientArgs(KernelContext& context) {
  ASSIGN_OR_RETURN(const Shape x, ReadVector(context.input(0), "s0"));
  ASSIGN_OR_RETURN(const Shape y, ReadVector(context.input(1), "s1"));
  if (!BroadcastShape(x, y)) return IncompatibleShapes(x, y);
  const int64_t rank = std::max(std::ssize(x), std::ssize(y));
  for (const int side : {0, 1}) {
    const Shape& shape = side == 0 ? x : y;
    const int64_t lacking = rank - std::ssize(shape);
    Shape axes;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (axis < lacking || shape[axis - lacking] == 1) axes.push_back(axis);
    }
    if (x == y) axes.clear();
    RETURN_IF_ERROR(SetIndices(context, side, {std::ssize(axes)}, axes));
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterAxisOps(Registry& registry) {
  registry.Add(PureOp("ExpandDims(input: T, dim: Tdim) -> (output: T); Tdim=int32")
                   .IgnoresElements()
                   .OnlyMovesElements(),
               Stateless(ExpandDims));
  registry.Add(PureOp("Squeeze(input: T) -> (output: T); squeeze_dims: ints?")
                   .IgnoresElements()
                   .OnlyMovesElements(),
               WithAttrs(Squeeze, "squeeze_dims"));
  registry.Add(PureOp("EnsureShape(input: T) -> (output: T); shape: shape")
                   .IgnoresElements()
                   .OnlyMovesElements(),
               WithAttrs(EnsureShape, "shape"));
  registry.Add(PureOp("Bitcast(input: T) -> (output: type)"), CreateBitcast);
  registry.Add(PureOp("Transpose(x: T, perm: Tperm) -> (y: T); Tperm=int32").OnlyMovesElements(),
               Stateless(Transpose));
  registry.Add(PureOp("ConjugateTranspose(x: T, perm: Tperm) -> (y: T); Tperm=int32"),
               Stateless(ConjugateTranspose));
  registry.Add(PureOp("InvertPermutation(x: T) -> (y: T); T=int32"), Stateless(InvertPermutation));
  registry.Add(PureOp("Tile(input: T, multiples: Tmultiples) -> (output: T); Tmultiples=int32")
                   .OnlyMovesElements(),
               Stateless(Tile));
  registry.Add(
      PureOp("BroadcastTo(input: T, shape: Tidx) -> (output: T); Tidx=int32").OnlyMovesElements(),
      Stateless(BroadcastTo));
  registry.Add(PureOp("BroadcastArgs(s0: T, s1: T) -> (r0: T); T=int32"), Stateless(BroadcastArgs));
  registry.Add(PureOp("BroadcastGradientArgs(s0: T, s1: T) -> (r0: T, r1: T); T=int32"),
               Stateless(BroadcastGradientArgs));
}

}  // namespace graphtap
