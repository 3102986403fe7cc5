// Ops that work out where the elements of a cache, a mask or a window go.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// Writes each row of the batch into the cache, from that row's own start along the axis.
absl::Status WriteAt(KernelContext& context, int64_t given_axis, bool wraps) {
  const Tensor& update = context.input(1);
  const Shape shape = context.input(0).shape();
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, context.input(0).rank()));
  ASSIGN_OR_RETURN(const Indices starts, Indices::Read(context.input(2), 1, "the starts"));
  if (axis == 0 || update.rank() != std::ssize(shape) || starts.size() != shape[0] ||
      update.dim(axis) > shape[axis] || Dims(update.shape(), 0, axis) != Dims(shape, 0, axis) ||
      Dims(update.shape(), axis + 1) != Dims(shape, axis + 1))
    return InvalidArgument("cannot write ", ShapeText(update.shape()), " into ", ShapeText(shape),
                           " along axis ", axis, " from ", starts.size(), " start(s)");
  const int64_t length = update.dim(axis);
  for (const int64_t start : starts) {
    if (start < 0 || (!wraps && start > shape[axis] - length))
      return InvalidArgument(length, " position(s) from ", start, " on do not fit a cache of ",
                             shape[axis]);
  }
  ASSIGN_OR_RETURN(Tensor* const output, context.ReuseOrCopyInput(0));
  const int64_t inner = Product(shape, axis + 1);
  for (int64_t line = 0; line * inner < update.size(); ++line) {
    const int64_t block = line / length;
    const int64_t place =
        (starts[block / Product(shape, 1, axis)] % shape[axis] + line % length) % shape[axis];
    CopyElements(update, line * inner, *output, (block * shape[axis] + place) * inner, inner);
  }
  return absl::OkStatus();
}

// Turns any of ONNX Runtime's forms of a padding mask into [batch, 1, queries or 1, keys]. A vector
// has each row's end, and may then have each row's start.
absl::Status KeyMask(KernelContext& context) {
  const Tensor& mask = context.input(0);
  ASSIGN_OR_RETURN(const int64_t batch, ReadCount(context.input(1), "batch"));
  ASSIGN_OR_RETURN(const int64_t keys, ReadCount(context.input(2), "keys"));
  if (mask.rank() == 2 || mask.rank() == 3) {
    ASSIGN_OR_RETURN(const Tensor is_seen, CastTo(mask, DType::kBool));
    return context.SetOutput(
        0, is_seen.Reshaped({mask.dim(0), 1, mask.rank() == 3 ? mask.dim(1) : 1, mask.dim(-1)}));
  }
  if (mask.rank() != 1 || (mask.size() != batch && mask.size() - batch != batch))
    return InvalidArgument("a mask of shape ", ShapeText(mask.shape()), " does not fit a batch of ",
                           batch);
  ASSIGN_OR_RETURN(const Indices bounds, Indices::Read(mask));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, {batch, 1, 1, keys}));
  for (int64_t i = 0; i < output->size(); ++i) {
    const int64_t start = bounds.size() > batch ? bounds[batch + i / keys] : 0;
    output->mutable_values<bool>()[i] = i % keys >= start && i % keys < bounds[i / keys];
  }
  return absl::OkStatus();
}

// Gives the place in an image of each position of each window, or -1 where that is padding.
absl::Status WindowPlaces(KernelContext& context) {
  std::array<Shape, 5> lists;
  for (int i = 0; i < std::ssize(lists); ++i) {
    ASSIGN_OR_RETURN(lists[i], ReadVector(context.input(i), context.node().op_def->inputs[i].name));
    const bool is_pads = i == 4;
    const size_t count = lists[0].size() * (is_pads ? 2 : 1);
    const int64_t least = is_pads ? 0 : 1;
    if (i >= 2 && lists[i].empty()) lists[i].assign(count, least);
    if (lists[i].size() != count ||
        std::ranges::any_of(lists[i], [&](int64_t x) { return x < least || x > INT32_MAX; }))
      return InvalidArgument(context.node().op_def->inputs[i].name, " cannot be ",
                             ShapeText(lists[i]));
  }
  const auto& [image, window, strides, dilations, pads] = lists;
  RETURN_IF_ERROR(CountElements(image).status());
  const size_t rank = image.size();
  Shape counts(rank);
  for (size_t k = 0; k < rank; ++k) {
    const int64_t room = image[k] + pads[k] + pads[rank + k] - (window[k] - 1) * dilations[k] - 1;
    if (room < 0)
      return InvalidArgument("the window ", ShapeText(window), " is larger than the image ",
                             ShapeText(image));
    counts[k] = room / strides[k] + 1;
  }
  const Shape both = Joined(window, counts);
  RETURN_IF_ERROR(CountElements(both).status());
  ASSIGN_OR_RETURN(Tensor* const output,
                   context.AllocateOutput(0, {Product(window), Product(counts)}));
  Shape index(both.size());
  for (int64_t& place : output->mutable_values<int64_t>()) {
    place = 0;
    for (size_t k = 0; k < rank && place >= 0; ++k) {
      const int64_t at = index[rank + k] * strides[k] + index[k] * dilations[k] - pads[k];
      place = at >= 0 && at < image[k] ? place * image[k] + at : -1;
    }
    Advance(index, both);
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterPlaceOps(Registry& registry) {
  registry.Add(PureOp("_KeyMask(mask: T, batch: int64, keys: int64) -> (is_seen: bool)"),
               Stateless(KeyMask));
  registry.Add(PureOp("_WindowPlaces(image_shape: int64, block_shape: int64, strides: int64, "
                      "dilations: int64, pads: int64) -> (places: int64)"),
               Stateless(WindowPlaces));
  registry.Add(
      PureOp("_WriteAt(cache: T, update: T, starts: int64) -> (output: T); axis=-2, wraps=false")
          .OnlyMovesElements(),
      WithAttrs(WriteAt, "axis", "wraps"));
}

}  // namespace graphtap
