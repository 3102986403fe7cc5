// Ops that the layout pass makes. Each stands for a reshape of an image that has its channels
// first, some work, and a reshape back. But it takes and gives the image with its channels last.

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/array/parallel_copy.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/nn/standardize.h"
#include "runtime/kernels/reshape.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/axis_order.h"

namespace graphtap {
namespace {

// Returns the shape after the first reshape.
absl::StatusOr<Shape> InnerShape(const KernelContext& context) {
  RETURN_IF_ERROR(CheckMinRank(context.input(0), 3, "the image"));
  return ResolveReshape(WithChannelsFirst(context.input(0).shape()), context.input(1));
}

// Returns the shape after the second reshape, with its channels first.
absl::StatusOr<Shape> FinalShape(const KernelContext& context, const Shape& inner) {
  ASSIGN_OR_RETURN(Tensor sizes, CastTo(context.input(2), DType::kInt64));
  if (std::ranges::count(sizes.values<int64_t>(), 0) > 0 &&
      context.node().Get<bool>("copies_zeros")) {
    ASSIGN_OR_RETURN(sizes, Cloned(sizes));
    const std::span<int64_t> wanted = sizes.mutable_values<int64_t>();
    for (size_t i = 0; i < std::min(wanted.size(), inner.size()); ++i) {
      if (wanted[i] == 0) wanted[i] = inner[i];
    }
  }
  ASSIGN_OR_RETURN(Shape shape, ResolveReshape(inner, sizes));
  if (shape.size() < 3) return InvalidArgument(ShapeText(shape), " is not an image's shape");
  return shape;
}

// For shapes that have no quicker way, these two do just what the separate ops would.
absl::StatusOr<Tensor> ToInner(const Tensor& image, const Shape& inner) {
  ASSIGN_OR_RETURN(const Tensor first, Transposed(image, WithChannelsFirst(AllAxes(image.rank()))));
  return first.Reshaped(inner);
}

absl::Status SetFromInner(KernelContext& context, const absl::StatusOr<Tensor>& inner) {
  RETURN_IF_ERROR(inner.status());
  ASSIGN_OR_RETURN(const Shape shape, FinalShape(context, inner->shape()));
  ASSIGN_OR_RETURN(const Tensor cast, CastTo(*inner, context.input(0).dtype()));
  return context.SetOutput(
      0, Transposed(cast.Reshaped(shape), WithChannelsLast(AllAxes(shape.size()))));
}

// Returns the strides that `parts` have in an image of shape `whole` that is stored with its
// channels last, if they only split its axes. No size may be 0.
std::optional<Shape> StridesOfParts(const Shape& whole, const Shape& parts) {
  const Shape strides = WithChannelsFirst(RowMajor(WithChannelsLast(whole)).strides);
  Shape found;
  size_t axis = 0;
  int64_t left = whole[0];
  for (const int64_t part : parts) {
    while (left == 1 && axis + 1 < whole.size()) left = whole[++axis];
    if (left % part != 0) return std::nullopt;
    left /= part;
    found.push_back(left * strides[axis]);
  }
  return found;
}

// A channel shuffle, a pixel shuffle or its inverse.
absl::Status Shuffle(KernelContext& context) {
  const Tensor& image = context.input(0);
  ASSIGN_OR_RETURN(const Shape inner, InnerShape(context));
  ASSIGN_OR_RETURN(const Shape order, ReadVector(context.input(3), "perm"));
  if (!IsAxisOrder(order, inner.size()))
    return InvalidArgument(IndexText(order), " is no order of the axes of ", ShapeText(inner));
  const auto reorder = [&](const Shape& list) {
    Shape moved;
    for (const int64_t axis : order) moved.push_back(list[axis]);
    return moved;
  };
  const Shape moved = reorder(inner);
  ASSIGN_OR_RETURN(const Shape shape, FinalShape(context, moved));
  if (image.size() == 0) return context.AllocateOutput(0, WithChannelsLast(shape)).status();
  const std::optional<Shape> from = StridesOfParts(WithChannelsFirst(image.shape()), inner);
  const std::optional<Shape> to = StridesOfParts(shape, moved);
  if (!from || !to) {
    ASSIGN_OR_RETURN(const Tensor first, ToInner(image, inner));
    return SetFromInner(context, Transposed(first, order));
  }
  ASSIGN_OR_RETURN(Tensor* const out, context.AllocateOutput(0, WithChannelsLast(shape)));
  // The threads share the axis whose writes are furthest apart.
  Shape by_stride = AllAxes(moved.size());
  std::ranges::stable_sort(by_stride, std::greater(), [&](int64_t axis) { return (*to)[axis]; });
  Shape sizes;
  std::array<View, 2> views;
  for (const int64_t axis : by_stride) {
    sizes.push_back(moved[axis]);
    views[0].strides.push_back((*from)[order[axis]]);
    views[1].strides.push_back((*to)[axis]);
  }
  ParallelCopier{context.step().threads()}(sizes, image, views[0], *out, views[1]);
  return absl::OkStatus();
}

absl::Status NormalizeGroups(KernelContext& context, float epsilon) {
  const Tensor& image = context.input(0);
  const Standardizer standardizer{context.input(3), context.input(4), epsilon};
  ASSIGN_OR_RETURN(const Shape inner, InnerShape(context));
  if (image.dtype() == DType::kFloat && image.size() > 0 && inner.size() == 3 &&
      inner[0] == image.dim(0) && image.dim(-1) % inner[1] == 0 &&
      standardizer.scale.shape() == Shape{inner[1], 1} &&
      standardizer.offset.shape() == standardizer.scale.shape() &&
      FinalShape(context, inner).value_or(Shape()) == WithChannelsFirst(image.shape())) {
    return standardizer.InGroups(context);
  }
  ASSIGN_OR_RETURN(const Tensor first, ToInner(image, inner));
  return SetFromInner(context, standardizer.Over(first, {2}).value());
}

}  // namespace

void RegisterChannelsLastOps(Registry& registry) {
  registry.Add(
      PureOp("_ChannelsLastShuffle(image: T, inner_shape: Ta, shape: Tb, perm: Tc) -> (output: T); "
             "copies_zeros=false")
          .OnlyMovesElements(),
      Stateless(Shuffle));
  registry.Add(
      PureOp("_ChannelsLastGroupNorm(image: T, inner_shape: Ta, shape: Tb, scale: T, "
             "offset: T) -> (output: T); epsilon: float, copies_zeros=false"),
      [](const KernelSetup& setup) {
        return MakeKernel([epsilon = setup.node.Get<float>("epsilon")](KernelContext& context) {
          return NormalizeGroups(context, epsilon);
        });
      });
}

}  // namespace graphtap
