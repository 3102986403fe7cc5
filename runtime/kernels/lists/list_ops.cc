// The TensorList ops, which TensorFlow 2's loops use to collect their results.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/lists/tensor_list.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// The scalar -1 stands for an unknown rank.
absl::StatusOr<PartialShape> ReadElementShape(const Tensor& tensor) {
  ASSIGN_OR_RETURN(Shape dims, ReadIndices(tensor));
  if (tensor.rank() == 0 && dims[0] == -1) return PartialShape();
  if (tensor.rank() != 1 || dims.size() > kMaxRank ||
      std::ranges::any_of(dims, [](int64_t size) { return size < -1; })) {
    return InvalidArgument("element_shape must be -1, or a vector of sizes that may each be -1");
  }
  return PartialShape{std::move(dims)};
}

// Makes output 0 an empty list, whose element shape is that input.
absl::StatusOr<TensorList*> NewList(KernelContext& context, DType dtype, int shape_input,
                                    int64_t max_size = -1) {
  ASSIGN_OR_RETURN(PartialShape shape, ReadElementShape(context.input(shape_input)));
  const auto list = std::make_shared<TensorList>(dtype, std::move(shape), max_size);
  RETURN_IF_ERROR(SetHandle(context, 0, list));
  return list.get();
}

// Returns the list of input 0, which must hold elements of that dtype.
absl::StatusOr<TensorList*> InputList(const KernelContext& context, DType dtype) {
  ASSIGN_OR_RETURN(TensorList* const list, context.input_object<TensorList>(0));
  if (list->dtype() == dtype) return list;
  return InvalidArgument("Invalid data types; op elements ", DTypeName(dtype),
                         " but list elements ", DTypeName(list->dtype()));
}

// Makes output 0 a list like input 0 that may be changed. It is a copy only if the input is needed
// elsewhere, so that a loop which fills a list takes linear time.
absl::StatusOr<TensorList*> ChangeList(KernelContext& context, DType dtype) {
  ASSIGN_OR_RETURN(TensorList* const list, InputList(context, dtype));
  if (context.owns_input(0) && context.input(0).values<Handle>()[0].use_count() == 1) {
    context.set_output(0, context.TakeInput(0));
    return list;
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<TensorList> copy, list->Copy());
  RETURN_IF_ERROR(SetHandle(context, 0, copy));
  return copy.get();
}

DType OutputDType(const KernelContext& context, int output = 0) {
  return context.node().outputs[output].dtype;
}

absl::Status CheckIndex(const TensorList& list, int64_t index, absl::string_view verb) {
  if (index >= 0 && index < list.size()) return absl::OkStatus();
  return InvalidArgument("Trying to ", verb, " element ", index, " in a list with ", list.size(),
                         " elements.");
}

// Returns the shape that `count` items share, from all that is known of it. Items that were never
// set are zeros of this shape.
absl::StatusOr<Shape> CommonShape(const TensorList& list, const Tensor& hint, int64_t count,
                                  absl::FunctionRef<const Tensor&(int64_t)> item) {
  ASSIGN_OR_RETURN(PartialShape shape, ReadElementShape(hint));
  ASSIGN_OR_RETURN(shape, Merged(std::move(shape), list.element_shape()));
  for (int64_t i = 0; i < count; ++i) {
    if (!item(i).has_value()) continue;
    ASSIGN_OR_RETURN(shape, Merged(std::move(shape), {item(i).shape()}));
  }
  if (IsFullyDefined(shape)) return *std::move(shape.dims);
  return InvalidArgument(
      "Tried to read an empty list or uninitialized elements with a "
      "non-fully-defined element_shape: ",
      shape.ToString());
}

absl::StatusOr<Tensor> ItemOrZeros(const TensorList& list, int64_t index, const Tensor& hint) {
  if (list[index].has_value()) return list[index];
  const auto item = [&](int64_t i) -> const Tensor& { return list[i]; };
  absl::StatusOr<Shape> shape = CommonShape(list, hint, 0, item);
  if (!shape.ok()) shape = CommonShape(list, hint, list.size(), item);
  RETURN_IF_ERROR(shape.status());
  return Zeros(list.dtype(), *std::move(shape));
}

absl::StatusOr<Tensor> Stacked(const TensorList& list, const Tensor& hint, int64_t count,
                               absl::FunctionRef<const Tensor&(int64_t)> item) {
  ASSIGN_OR_RETURN(const Shape shape, CommonShape(list, hint, count, item));
  ASSIGN_OR_RETURN(Tensor stack, Zeros(list.dtype(), Joined({count}, shape)));
  for (int64_t i = 0; i < count; ++i) PlaceAlong(item(i), 0, i, stack);
  return stack;
}

absl::Status Empty(KernelContext& context, DType dtype) {
  ASSIGN_OR_RETURN(const int64_t max_size, ReadIndex(context.input(1), "max_num_elements"));
  return NewList(context, dtype, 0, max_size).status();
}

absl::Status Reserve(KernelContext& context, DType dtype) {
  ASSIGN_OR_RETURN(const int64_t size, ReadCount(context.input(1), "num_elements"));
  ASSIGN_OR_RETURN(TensorList* const list, NewList(context, dtype, 0));
  return list->Resize(size);
}

absl::Status FromTensor(KernelContext& context) {
  const Tensor& tensor = context.input(0);
  RETURN_IF_ERROR(CheckMinRank(tensor, 1, "tensor"));
  ASSIGN_OR_RETURN(TensorList* const list, NewList(context, tensor.dtype(), 1));
  RETURN_IF_ERROR(Merged({Dims(tensor.shape(), 1)}, list->element_shape()).status());
  RETURN_IF_ERROR(list->Resize(tensor.dim(0)));
  for (int64_t i = 0; i < tensor.dim(0); ++i) {
    ASSIGN_OR_RETURN(Tensor row, Selected(tensor, 0, i));
    RETURN_IF_ERROR(list->Set(i, std::move(row)));
  }
  return absl::OkStatus();
}

absl::Status Length(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* const list, context.input_object<TensorList>(0));
  return SetIndices(context, 0, {}, Shape{list->size()});
}

absl::Status ElementShape(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* const list, context.input_object<TensorList>(0));
  const std::optional<Shape>& dims = list->element_shape().dims;
  if (!dims) return SetIndices(context, 0, {}, Shape{-1});
  return SetIndices(context, 0, {std::ssize(*dims)}, *dims);
}

absl::Status Resize(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* const input, context.input_object<TensorList>(0));
  ASSIGN_OR_RETURN(const int64_t size, ReadCount(context.input(1), "size"));
  ASSIGN_OR_RETURN(TensorList* const list, ChangeList(context, input->dtype()));
  return list->Resize(size);
}

absl::Status GetItem(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* const list, InputList(context, OutputDType(context)));
  ASSIGN_OR_RETURN(const int64_t index, ReadIndex(context.input(1), "index"));
  RETURN_IF_ERROR(CheckIndex(*list, index, "access"));
  return context.SetOutput(0, ItemOrZeros(*list, index, context.input(2)));
}

absl::Status SetItem(KernelContext& context, bool may_grow) {
  ASSIGN_OR_RETURN(const int64_t index, ReadIndex(context.input(1), "index"));
  ASSIGN_OR_RETURN(TensorList* const list, ChangeList(context, context.input(2).dtype()));
  if (!may_grow || index < 0) RETURN_IF_ERROR(CheckIndex(*list, index, "modify"));
  return list->Set(index, context.TakeInput(2));
}

absl::Status PushBack(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList* const list, ChangeList(context, context.input(1).dtype()));
  return list->Push(context.TakeInput(1));
}

absl::Status PopBack(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList* const list, ChangeList(context, OutputDType(context, 1)));
  if (list->size() == 0) return InvalidArgument("Trying to pop from an empty list.");
  RETURN_IF_ERROR(context.SetOutput(1, ItemOrZeros(*list, list->size() - 1, context.input(1))));
  return list->Resize(list->size() - 1);
}

absl::Status Stack(KernelContext& context, int64_t expected_size) {
  ASSIGN_OR_RETURN(const TensorList* const list, InputList(context, OutputDType(context)));
  if (expected_size != -1 && expected_size != list->size()) {
    return InvalidArgument("Operation expected a list with ", expected_size,
                           " elements but got a list with ", list->size(), " elements.");
  }
  const auto item = [&](int64_t i) -> const Tensor& { return (*list)[i]; };
  return context.SetOutput(0, Stacked(*list, context.input(1), list->size(), item));
}

absl::Status Gather(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* const list, InputList(context, OutputDType(context)));
  const std::span<const int32_t> indices = context.input(1).values<int32_t>();
  for (const int32_t index : indices) RETURN_IF_ERROR(CheckIndex(*list, index, "gather"));
  const auto item = [&](int64_t i) -> const Tensor& { return (*list)[indices[i]]; };
  return context.SetOutput(0, Stacked(*list, context.input(2), std::ssize(indices), item));
}

absl::Status ScatterRows(const Tensor& tensor, const Tensor& given, int64_t limit,
                         TensorList& list) {
  ASSIGN_OR_RETURN(const Indices indices, Indices::Read(given, 1, "indices"));
  RETURN_IF_ERROR(CheckStartsWith(tensor, indices.shape(), "indices"));
  RETURN_IF_ERROR(indices.CheckAllBelow(limit == -1 ? INT32_MAX : limit, "indices"));
  for (int64_t i = 0; i < indices.size(); ++i) {
    ASSIGN_OR_RETURN(Tensor row, Selected(tensor, 0, i));
    RETURN_IF_ERROR(list.Set(indices[i], std::move(row)));
  }
  return absl::OkStatus();
}

absl::Status Scatter(KernelContext& context) {
  int64_t size = -1;
  if (context.input_count() > 3) {
    ASSIGN_OR_RETURN(size, ReadIndex(context.input(3), "num_elements"));
  }
  if (size < -1) return InvalidArgument("num_elements must be at least -1, not ", size);
  ASSIGN_OR_RETURN(TensorList* const list, NewList(context, context.input(0).dtype(), 2));
  RETURN_IF_ERROR(list->Resize(std::max<int64_t>(size, 0)));
  return ScatterRows(context.input(0), context.input(1), size, *list);
}

absl::Status ScatterIntoExistingList(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList* const list, ChangeList(context, context.input(1).dtype()));
  return ScatterRows(context.input(1), context.input(2), -1, *list);
}

absl::Status Split(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList* const list, NewList(context, context.input(0).dtype(), 1));
  return SplitRows(context.input(0), context.input(2),
                   [&](int64_t i, Tensor piece) { return list->Set(i, std::move(piece)); });
}

// Returns what the items' shapes share after their first axis.
absl::StatusOr<Shape> CommonRowShape(const TensorList& list, const PartialShape& hint) {
  PartialShape row;
  RETURN_IF_ERROR(MergeRowShape(hint, row));
  RETURN_IF_ERROR(MergeRowShape(list.element_shape(), row));
  for (int64_t i = 0; i < list.size(); ++i) {
    if (list[i].has_value()) RETURN_IF_ERROR(MergeRowShape({list[i].shape()}, row));
  }
  if (IsFullyDefined(row)) return *std::move(row.dims);
  return InvalidArgument(
      "All except the first dimension must be fully defined when concating "
      "an empty or uninitialized list: ",
      row.ToString());
}

// Returns how many rows an item that was never set stands for, or -1 if the list does not say.
int64_t UsualLength(const TensorList& list, const PartialShape& hint) {
  for (const PartialShape& shape : {list.element_shape(), hint}) {
    if (shape.dims && shape.dims->front() != -1) return shape.dims->front();
  }
  int64_t length = -1;
  for (int64_t i = 0; i < list.size(); ++i) {
    if (!list[i].has_value()) continue;
    if (length != -1 && length != list[i].dim(0)) return -1;
    length = list[i].dim(0);
  }
  return length;
}

absl::Status Concatenate(KernelContext& context, const PartialShape& hint,
                         std::span<const int64_t> leading_dims) {
  ASSIGN_OR_RETURN(const TensorList* const list, InputList(context, OutputDType(context)));
  ASSIGN_OR_RETURN(const Shape row, CommonRowShape(*list, hint));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(1, {list->size()}));
  const std::span<int64_t> lengths = output->mutable_values<int64_t>();
  const int64_t usual = UsualLength(*list, hint);
  int64_t total = 0;
  for (int64_t i = 0; i < list->size(); ++i) {
    lengths[i] = (*list)[i].has_value() ? (*list)[i].dim(0) : usual;
    if (lengths[i] == -1 && i < std::ssize(leading_dims)) lengths[i] = leading_dims[i];
    if (lengths[i] < 0) {
      return InvalidArgument("List contains uninitialized tensor at index ", i,
                             " but leading_dims has no size for it");
    }
    ASSIGN_OR_RETURN(total, AddSizes(total, lengths[i]));
  }
  ASSIGN_OR_RETURN(Tensor whole, Zeros(list->dtype(), Joined({total}, row)));
  for (int64_t i = 0, at = 0; i < list->size(); at += lengths[i++]) {
    PlaceAlong((*list)[i], 0, at, whole);
  }
  return context.SetOutput(0, std::move(whole));
}

absl::Status Concat(KernelContext& context, const PartialShape& hint) {
  return Concatenate(context, hint, {});
}

absl::Status ConcatV2(KernelContext& context) {
  ASSIGN_OR_RETURN(const PartialShape hint, ReadElementShape(context.input(1)));
  return Concatenate(context, hint, context.input(2).values<int64_t>());
}

}  // namespace

void RegisterListOps(Registry& registry) {
  const auto add = [&](absl::string_view signature, KernelFactory kernel) {
    registry.Add(PureOp(absl::StrCat("TensorList", signature)), std::move(kernel));
  };
  registry.Add(PureOp("EmptyTensorList(element_shape: shape_type, max_num_elements: int32) -> "
                      "(handle: variant); element_dtype: type"),
               WithAttrs(Empty, "element_dtype"));
  add("Reserve(element_shape: shape_type, num_elements: int32) -> (handle: variant); "
      "element_dtype: type",
      WithAttrs(Reserve, "element_dtype"));
  add("FromTensor(tensor: element_dtype, element_shape: shape_type) -> (output_handle: variant)",
      Stateless(FromTensor));
  add("Length(input_handle: variant) -> (length: int32)", Stateless(Length));
  add("ElementShape(input_handle: variant) -> (element_shape: shape_type)",
      Stateless(ElementShape));
  add("Resize(input_handle: variant, size: int32) -> (output_handle: variant)", Stateless(Resize));
  add("GetItem(input_handle: variant, index: int32, element_shape: int32) -> (item: element_dtype)",
      Stateless(GetItem));
  add("SetItem(input_handle: variant, index: int32, item: element_dtype) -> "
      "(output_handle: variant); resize_if_index_out_of_bounds=false",
      WithAttrs(SetItem, "resize_if_index_out_of_bounds"));
  add("PushBack(input_handle: variant, tensor: element_dtype) -> (output_handle: variant)",
      Stateless(PushBack));
  add("PopBack(input_handle: variant, element_shape: int32) -> "
      "(output_handle: variant, tensor: element_dtype)",
      Stateless(PopBack));
  add("Stack(input_handle: variant, element_shape: int32) -> (tensor: element_dtype); "
      "num_elements=-1",
      WithAttrs(Stack, "num_elements"));
  add("Gather(input_handle: variant, indices: int32, element_shape: int32) -> "
      "(values: element_dtype)",
      Stateless(Gather));
  add("Scatter(tensor: element_dtype, indices: int32, element_shape: shape_type) -> "
      "(output_handle: variant)",
      Stateless(Scatter));
  add("ScatterV2(tensor: element_dtype, indices: int32, element_shape: shape_type, "
      "num_elements: int32) -> (output_handle: variant)",
      Stateless(Scatter));
  add("ScatterIntoExistingList(input_handle: variant, tensor: element_dtype, indices: int32) -> "
      "(output_handle: variant)",
      Stateless(ScatterIntoExistingList));
  add("Split(tensor: element_dtype, element_shape: shape_type, lengths: int64) -> "
      "(output_handle: variant)",
      Stateless(Split));
  add("Concat(input_handle: variant) -> (tensor: element_dtype, lengths: int64); "
      "element_shape: shape?",
      WithAttrs(Concat, "element_shape"));
  add("ConcatV2(input_handle: variant, element_shape: shape_type, leading_dims: int64) -> "
      "(tensor: element_dtype, lengths: int64)",
      Stateless(ConcatV2));
}

}  // namespace graphtap
