// The TensorArray ops of TensorFlow 1's loops. Their `flow` values only put them in order.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/lists/tensor_array.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

absl::Status SetFlow(KernelContext& context, int output = 0) {
  return context.SetOutput(output, Tensor::Scalar(0.0F));
}

// Returns the array of input 0, which must hold elements of that dtype.
absl::StatusOr<TensorArray*> InputArray(const KernelContext& context, DType dtype) {
  ASSIGN_OR_RETURN(TensorArray* const array, context.input_object<TensorArray>(0));
  if (array->dtype() == dtype) return array;
  return InvalidArgument("TensorArray dtype is ", DTypeName(array->dtype()), " but Op has dtype ",
                         DTypeName(dtype), ".");
}

absl::StatusOr<TensorArray*> ArrayToRead(const KernelContext& context) {
  return InputArray(context, context.node().outputs[0].dtype);
}

absl::Status New(KernelContext& context, DType dtype, const PartialShape& element_shape,
                 bool may_grow, bool clears_after_read, bool has_identical_shapes) {
  ASSIGN_OR_RETURN(const int64_t size, ReadCount(context.input(0), "size"));
  ASSIGN_OR_RETURN(Handle array, TensorArray::Create({dtype, element_shape, may_grow,
                                                      clears_after_read, has_identical_shapes},
                                                     size));
  RETURN_IF_ERROR(SetHandle(context, 0, std::move(array)));
  return SetFlow(context, 1);
}

absl::Status Grad(KernelContext& context, const std::string& source) {
  ASSIGN_OR_RETURN(TensorArray* const array, context.input_object<TensorArray>(0));
  ASSIGN_OR_RETURN(Handle gradient, array->Gradient(source));
  RETURN_IF_ERROR(SetHandle(context, 0, std::move(gradient)));
  return SetFlow(context, 1);
}

absl::Status Size(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorArray* const array, context.input_object<TensorArray>(0));
  ASSIGN_OR_RETURN(const int64_t size, array->Size());
  return SetIndices(context, 0, {}, Shape{size});
}

absl::Status Close(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorArray* const array, context.input_object<TensorArray>(0));
  array->Close();
  return absl::OkStatus();
}

absl::Status Write(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorArray* const array, InputArray(context, context.input(2).dtype()));
  ASSIGN_OR_RETURN(const int64_t index, ReadIndex(context.input(1), "index"));
  RETURN_IF_ERROR(array->Write(index, context.input(2)));
  return SetFlow(context);
}

absl::Status Read(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorArray* const array, ArrayToRead(context));
  ASSIGN_OR_RETURN(const int64_t index, ReadIndex(context.input(1), "index"));
  return context.SetOutput(0, array->Read(index));
}

absl::Status ScatterArray(KernelContext& context) {
  const Tensor& value = context.input(2);
  ASSIGN_OR_RETURN(TensorArray* const array, InputArray(context, value.dtype()));
  ASSIGN_OR_RETURN(const Indices indices, Indices::Read(context.input(1), 1, "indices"));
  RETURN_IF_ERROR(CheckStartsWith(value, indices.shape(), "indices"));
  for (int64_t i = 0; i < indices.size(); ++i) {
    ASSIGN_OR_RETURN(const Tensor row, Selected(value, 0, i));
    RETURN_IF_ERROR(array->Write(indices[i], row));
  }
  return SetFlow(context);
}

absl::Status SplitArray(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorArray* const array, InputArray(context, context.input(1).dtype()));
  RETURN_IF_ERROR(
      SplitRows(context.input(1), context.input(2),
                [&](int64_t i, const Tensor& piece) { return array->Write(i, piece); }));
  ASSIGN_OR_RETURN(const int64_t size, array->Size());
  if (size == context.input(2).size()) return SetFlow(context);
  return InvalidArgument("TensorArray's size is not equal to the size of lengths (", size, " vs. ",
                         context.input(2).size(), ")");
}

// Sets output 0 when there are no elements to take its shape from.
absl::Status SetNoRows(KernelContext& context, const PartialShape& row) {
  if (IsFullyDefined(row)) return context.AllocateOutput(0, Joined({0}, *row.dims)).status();
  return absl::UnimplementedError(absl::StrCat("TensorArray has size zero, but element shape ",
                                               row.ToString(), " is not fully defined."));
}

absl::Status Inconsistent(const Shape& first, int64_t index, const Tensor& element) {
  return InvalidArgument(
      "TensorArray has inconsistent shapes.  Index 0 has shape: ", ShapeText(first), " but index ",
      index, " has shape: ", ShapeText(element.shape()));
}

absl::Status GatherArray(KernelContext& context, const PartialShape& hint) {
  ASSIGN_OR_RETURN(TensorArray* const array, ArrayToRead(context));
  ASSIGN_OR_RETURN(const PartialShape known, array->RefineElementShape(hint));
  ASSIGN_OR_RETURN(const Indices indices, Indices::Read(context.input(1), 1, "indices"));
  if (indices.size() == 0) return SetNoRows(context, known);
  Shape shape;
  Tensor* stack = nullptr;
  for (int64_t i = 0; i < indices.size(); ++i) {
    ASSIGN_OR_RETURN(const Tensor element, array->Read(indices[i]));
    if (i == 0) {
      shape = element.shape();
      RETURN_IF_ERROR(Merged({shape}, hint).status());
      ASSIGN_OR_RETURN(stack, context.AllocateOutput(0, Joined(indices.shape(), shape)));
    }
    if (element.shape() != shape) return Inconsistent(shape, i, element);
    PlaceAlong(element, 0, i, *stack);
  }
  return absl::OkStatus();
}

absl::Status ConcatArray(KernelContext& context, const PartialShape& row_hint) {
  ASSIGN_OR_RETURN(TensorArray* const array, ArrayToRead(context));
  ASSIGN_OR_RETURN(const int64_t size, array->Size());
  ASSIGN_OR_RETURN(Tensor* const lengths, context.AllocateOutput(1, {size}));
  if (size == 0) return SetNoRows(context, row_hint);
  MeteredVector<Tensor> elements;
  RETURN_IF_ERROR(elements.Resize(size));
  PartialShape row = row_hint;
  int64_t total = 0;
  for (int64_t i = 0; i < size; ++i) {
    ASSIGN_OR_RETURN(elements[i], array->Read(i));
    RETURN_IF_ERROR(MergeRowShape({elements[i].shape()}, row));
    ASSIGN_OR_RETURN(total, AddSizes(total, elements[i].dim(0)));
    lengths->mutable_values<int64_t>()[i] = elements[i].dim(0);
  }
  ASSIGN_OR_RETURN(Tensor* const whole, context.AllocateOutput(0, Joined({total}, *row.dims)));
  for (int64_t i = 0, at = 0; i < size; at += elements[i++].dim(0)) {
    PlaceAlong(elements[i], 0, at, *whole);
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterTensorArrayOps(Registry& registry) {
  const auto add = [&](absl::string_view signature, KernelFactory kernel) {
    // An array does not outlast its step.
    registry.Add(StatefulOp(absl::StrCat("TensorArray", signature)).ChangesNothing(),
                 std::move(kernel));
  };
  add("V3(size: int32) -> (handle: resource, flow: float); dtype: type, element_shape: shape?, "
      "dynamic_size=false, clear_after_read=true, identical_element_shapes=false, "
      "tensor_array_name=''",
      WithAttrs(New, "dtype", "element_shape", "dynamic_size", "clear_after_read",
                "identical_element_shapes"));
  add("GradV3(handle: resource, flow_in: float) -> (grad_handle: resource, flow_out: float); "
      "source: string",
      WithAttrs(Grad, "source"));
  add("SizeV3(handle: resource, flow_in: float) -> (size: int32)", Stateless(Size));
  add("CloseV3(handle: resource)", Stateless(Close));
  add("WriteV3(handle: resource, index: int32, value: T, flow_in: float) -> (flow_out: float)",
      Stateless(Write));
  add("ReadV3(handle: resource, index: int32, flow_in: float) -> (value: dtype)", Stateless(Read));
  add("ScatterV3(handle: resource, indices: int32, value: T, flow_in: float) -> (flow_out: float)",
      Stateless(ScatterArray));
  add("SplitV3(handle: resource, value: T, lengths: int64, flow_in: float) -> (flow_out: float)",
      Stateless(SplitArray));
  add("GatherV3(handle: resource, indices: int32, flow_in: float) -> (value: dtype); "
      "element_shape: shape?",
      WithAttrs(GatherArray, "element_shape"));
  add("ConcatV3(handle: resource, flow_in: float) -> (value: dtype, lengths: int64); "
      "element_shape_except0: shape?",
      WithAttrs(ConcatArray, "element_shape_except0"));
}

}  // namespace graphtap
