// Ops that join and split sparse tensors along an axis.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/sparse/index_groups.h"
#include "runtime/kernels/sparse/layouts.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

void ShiftColumn(Tensor& indices, int axis, int64_t offset) {
  for (int64_t i = axis; i < indices.size(); i += indices.dim(1)) {
    indices.mutable_values<int64_t>()[i] += offset;
  }
}

absl::Status SparseConcat(KernelContext& context, int64_t given_axis) {
  const int count = context.input_count() / 3;
  if (count == 0) return InvalidArgument("N must be positive, not 0");
  std::vector<Tensor> indices(count);
  std::vector<Tensor> values(count);
  Shape shape;
  for (int i = 0; i < count; ++i) {
    values[i] = context.input(count + i);
    ASSIGN_OR_RETURN(const SparseLayout part, SparseLayout::Read(context.input(i), &values[i],
                                                                 context.input(2 * count + i)));
    RETURN_IF_ERROR(part.CheckInBounds());
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, static_cast<int>(part.rank())));
    Shape so_far = part.shape;
    so_far[axis] = shape.size() == so_far.size() ? shape[axis] : 0;
    if (i > 0 && so_far != shape) {
      return InvalidArgument("input ", i, " has shape ", ShapeText(part.shape),
                             ", which differs from ", ShapeText(shape), " in more than axis ",
                             axis);
    }
    shape = so_far;
    ASSIGN_OR_RETURN(shape[axis], AddSizes(shape[axis], part.shape[axis]));
    ASSIGN_OR_RETURN(indices[i], Cloned(context.input(i)));
    ShiftColumn(indices[i], axis, so_far[axis]);
  }
  ASSIGN_OR_RETURN(const Tensor all_indices, JoinedRows(indices));
  ASSIGN_OR_RETURN(const Tensor all_values, JoinedRows(values));
  ASSIGN_OR_RETURN(const IndexGroups groups, IndexGroups::Of(all_indices));
  RETURN_IF_ERROR(context.SetOutput(0, Gathered(all_indices, groups.order())));
  RETURN_IF_ERROR(context.SetOutput(1, Gathered(all_values, groups.order())));
  return SetIndices(context, 2, {std::ssize(shape)}, shape);
}

// If the axis does not divide evenly, the first parts are longer by one.
absl::Status SparseSplit(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseLayout layout,
                   SparseLayout::Read(context.input(1), &context.input(2), context.input(3)));
  RETURN_IF_ERROR(layout.CheckInBounds());
  ASSIGN_OR_RETURN(const int64_t given_axis, ReadIndex(context.input(0), "split_dim"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, static_cast<int>(layout.rank())));
  const auto parts = static_cast<int>(context.node().outputs.size() / 3);
  const int64_t size = layout.shape[axis];
  if (parts < 1 || parts > size) {
    return InvalidArgument("num_split must be from 1 to ", size, ", not ", parts);
  }
  ASSIGN_OR_RETURN(Indices inside, Indices::Zeros({layout.count()}));
  Shape shape = layout.shape;
  int64_t start = 0;
  for (int part = 0; part < parts; ++part, start += shape[axis]) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    shape[axis] = size / parts + (part < size % parts ? 1 : 0);
    int64_t count = 0;
    for (int64_t i = 0; i < layout.count(); ++i) {
      const int64_t at = layout[i][axis] - start;
      if (at >= 0 && at < shape[axis]) inside.mutable_data()[count++] = i;
    }
    ASSIGN_OR_RETURN(const Indices picked, FirstIndices(inside, count));
    ASSIGN_OR_RETURN(Tensor indices, Gathered(context.input(1), picked));
    ShiftColumn(indices, axis, -start);
    context.set_output(part, std::move(indices));
    RETURN_IF_ERROR(context.SetOutput(parts + part, Gathered(context.input(2), picked)));
    RETURN_IF_ERROR(SetIndices(context, 2 * parts + part, {layout.rank()}, shape));
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterSparseJoinOps(Registry& registry) {
  registry.Add(PureOp("SparseConcat(indices: N*int64, values: N*T, shapes: N*int64) -> "
                      "(output_indices: int64, output_values: T, output_shape: int64); "
                      "concat_dim: int")
                   .NeedsRealInputs(),
               WithAttrs(SparseConcat, "concat_dim"));
  registry.Add(PureOp("SparseSplit(split_dim: int64, indices: int64, values: T, shape: int64) -> "
                      "(output_indices: num_split*int64, output_values: num_split*T, "
                      "output_shape: num_split*int64)")
                   .NeedsRealInputs(),
               Stateless(SparseSplit));
}

}  // namespace graphtap
