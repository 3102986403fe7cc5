#include "graphtap/runtime/kernel.h"

#include "base/status.h"

namespace graphtap {

void KernelContext::Forward(int input_index, int output_index) {
  const InputSlot& input = inputs_[input_index];
  if (node_.outputs[output_index].is_ref)
    outputs_[output_index].variable = slots_[input.slot].variable;
  outputs_[output_index].tensor = slots_[input.slot].tensor;
}

absl::StatusOr<Tensor*> KernelContext::AllocateOutput(int index, Shape shape) {
  Tensor& output = outputs_[index].tensor;
  ASSIGN_OR_RETURN(output, Tensor::Allocate(node_.outputs[index].dtype, std::move(shape)));
  return &output;
}

absl::StatusOr<Tensor*> KernelContext::ReuseInputOrAllocate(const Shape& shape) {
  for (const InputSlot& input : inputs_) {
    const Tensor& tensor = slots_[input.slot].tensor;
    if (input.is_last_use && !tensor.is_shared() && tensor.dtype() == node_.outputs[0].dtype &&
        tensor.shape() == shape) {
      return &(outputs_[0].tensor = tensor);
    }
  }
  return AllocateOutput(0, shape);
}

void KernelContext::Print(absl::string_view stream, absl::string_view text,
                          absl::string_view end) const {
  for (Listener* const listener : listeners_) listener->OnPrint({node_.name, stream, text, end});
}

absl::Status KernelContext::Fail(FailureEvent::Kind kind, absl::string_view text,
                                 std::span<const Tensor> data) const {
  for (Listener* const listener : listeners_) listener->OnFailure({kind, node_.name, text, data});
  return absl::InvalidArgumentError(text);
}

KernelFactory Stateless(absl::Status (*compute)(KernelContext&)) {
  return [compute](const KernelSetup&) { return MakeKernel(compute); };
}

absl::Status NoKernelFor(DType dtype) {
  return InvalidArgument("the op does not take dtype ", DTypeName(dtype));
}

}  // namespace graphtap
