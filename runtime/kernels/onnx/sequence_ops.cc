// What ONNX does to sequences, and TensorFlow's ops on lists do not.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/lists/tensor_list.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// Reads a position that may count from the end. `room` is 1 if the end itself is allowed.
absl::StatusOr<int64_t> ReadPosition(const Tensor& tensor, const TensorList& list,
                                     int64_t room = 0) {
  ASSIGN_OR_RETURN(const int64_t position, ReadIndex(tensor, "position"));
  if (position >= -list.size() && position < list.size() + room)
    return position < 0 ? position + list.size() : position;
  return InvalidArgument("a sequence of ", list.size(), " tensor(s) has no position ", position);
}

absl::Status CheckItem(const Tensor& item, DType dtype) {
  if (item.dtype() == dtype) return absl::OkStatus();
  return InvalidArgument("the sequence must hold tensors of ", DTypeName(dtype), ", not ",
                         DTypeName(item.dtype()));
}

absl::Status SequenceAt(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* const list, context.input_object<TensorList>(0));
  ASSIGN_OR_RETURN(const int64_t position, ReadPosition(context.input(1), *list));
  RETURN_IF_ERROR(CheckItem((*list)[position], context.node().outputs[0].dtype));
  return context.SetOutput(0, (*list)[position]);
}

// Inserts input 1, or erases if there is only a position.
absl::Status EditSequence(KernelContext& context) {
  const bool inserts = context.input_count() == 3;
  ASSIGN_OR_RETURN(const TensorList* const list, context.input_object<TensorList>(0));
  ASSIGN_OR_RETURN(const int64_t position,
                   ReadPosition(context.input(inserts ? 2 : 1), *list, inserts ? 1 : 0));
  auto edited = std::make_shared<TensorList>(list->dtype(), PartialShape());
  const auto push = [&](const Tensor& item) {
    RETURN_IF_ERROR(CheckItem(item, list->dtype()));
    return edited->Push(item);
  };
  for (int64_t i = 0; i < position; ++i) RETURN_IF_ERROR(push((*list)[i]));
  if (inserts) RETURN_IF_ERROR(push(context.input(1)));
  for (int64_t i = position + (inserts ? 0 : 1); i < list->size(); ++i)
    RETURN_IF_ERROR(push((*list)[i]));
  return SetHandle(context, 0, std::move(edited));
}

// Input 1 has the length of each piece, or one length for all but the last.
absl::Status SplitToSequence(KernelContext& context, int64_t given_axis, bool keeps_axis) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, input.rank()));
  ASSIGN_OR_RETURN(const Indices lengths, Indices::Read(context.input(1)));
  const bool is_even = lengths.shape().empty();
  const auto refuse = [&] {
    return InvalidArgument("the lengths to split at do not fit axis ", axis, " of ",
                           ShapeText(input.shape()));
  };
  auto list = std::make_shared<TensorList>(input.dtype(), PartialShape());
  int64_t at = 0;
  while (is_even ? at < input.dim(axis) : list->size() < lengths.size()) {
    const int64_t left = input.dim(axis) - at;
    const int64_t length = is_even ? std::min(lengths[0], left) : lengths[list->size()];
    if (length < (is_even ? 1 : 0) || length > left || (!keeps_axis && length != 1))
      return refuse();
    ASSIGN_OR_RETURN(Tensor piece,
                     keeps_axis ? SlicedAlong(input, axis, at, length) : Selected(input, axis, at));
    RETURN_IF_ERROR(list->Push(std::move(piece)));
    at += length;
  }
  return at == input.dim(axis) ? SetHandle(context, 0, std::move(list)) : refuse();
}

absl::Status ConcatFromSequence(KernelContext& context, int64_t given_axis, bool adds_axis) {
  ASSIGN_OR_RETURN(const TensorList* const list, context.input_object<TensorList>(0));
  if (list->size() == 0) return InvalidArgument("the sequence is empty");
  const Tensor& first = (*list)[0];
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, first.rank() + (adds_axis ? 1 : 0)));
  const auto length = [&](const Tensor& item) { return adds_axis ? 1 : item.dim(axis); };
  const auto with_length = [&](const Tensor& item, int64_t size) {
    return Joined(Joined(Dims(item.shape(), 0, axis), {size}),
                  Dims(item.shape(), adds_axis ? axis : axis + 1));
  };
  int64_t total = 0;
  for (int64_t i = 0; i < list->size(); ++i) {
    const Tensor& item = (*list)[i];
    RETURN_IF_ERROR(CheckItem(item, context.node().outputs[0].dtype));
    if (item.rank() != first.rank() || with_length(item, 0) != with_length(first, 0))
      return InvalidArgument("cannot join ", ShapeText(first.shape()), " and ",
                             ShapeText(item.shape()));
    ASSIGN_OR_RETURN(total, AddSizes(total, length(item)));
  }
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, with_length(first, total)));
  for (int64_t i = 0, at = 0; i < list->size(); at += length((*list)[i++]))
    PlaceAlong((*list)[i], axis, at, *output);
  return absl::OkStatus();
}

}  // namespace

void RegisterSequenceOps(Registry& registry) {
  registry.Add(
      PureOp("_ConcatFromSequence(sequence: variant) -> (output: T); axis=0, new_axis=false"),
      WithAttrs(ConcatFromSequence, "axis", "new_axis"));
  registry.Add(PureOp("_SequenceAt(sequence: variant, position: int64) -> (item: T)"),
               Stateless(SequenceAt));
  registry.Add(PureOp("_SequenceErase(sequence: variant, position: int64) -> (output: variant)"),
               Stateless(EditSequence));
  registry.Add(
      PureOp("_SequenceInsert(sequence: variant, item: T, position: int64) -> (output: variant)"),
      Stateless(EditSequence));
  registry.Add(PureOp("_SplitToSequence(input: T, lengths: int64) -> (sequence: variant); axis=0, "
                      "keeps_axis=true"),
               WithAttrs(SplitToSequence, "axis", "keeps_axis"));
}

}  // namespace graphtap
