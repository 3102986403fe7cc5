#include "graphtap/runtime/kernel.h"

#include "base/status.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"

namespace graphtap {

absl::Status KernelContext::SetOutput(int index, absl::StatusOr<Tensor> tensor) {
  ASSIGN_OR_RETURN(outputs_[index], std::move(tensor));
  return absl::OkStatus();
}

absl::StatusOr<Tensor*> KernelContext::AllocateOutput(int index, Shape shape) {
  ASSIGN_OR_RETURN(outputs_[index], Tensor::Allocate(node_.outputs[index].dtype, std::move(shape)));
  return &outputs_[index];
}

absl::StatusOr<Tensor*> KernelContext::ReuseInputOrAllocate(const Shape& shape) {
  for (int i = 0; i < input_count(); ++i) {
    if (owns_input(i) && input(i).dtype() == node_.outputs[0].dtype && input(i).shape() == shape) {
      outputs_[0] = input(i);
      return &outputs_[0];
    }
  }
  return AllocateOutput(0, shape);
}

absl::StatusOr<Tensor*> KernelContext::ReuseOrCopyInput(int index) {
  RETURN_IF_ERROR(SetOutput(0, owns_input(index) ? input(index) : Cloned(input(index))));
  return outputs_;
}

void KernelContext::Print(absl::string_view stream, absl::string_view text, absl::string_view end,
                          std::atomic<int64_t>* prints_left) const {
  for (Listener* const listener : step_.listeners())
    listener->OnPrint({node_.shown_name(), stream, text, end, prints_left});
}

void KernelContext::Summarize(int64_t step, absl::string_view serialized_summary) const {
  for (Listener* const listener : step_.listeners())
    listener->OnSummary({node_.name, step, serialized_summary});
}

absl::Status KernelContext::Fail(FailureEvent::Kind kind, absl::string_view text,
                                 std::span<const Tensor> data) const {
  const std::string site = DescribeSite(*this);
  for (Listener* const listener : step_.listeners())
    listener->OnFailure({kind, node_.shown_name(), text, data, site});
  return absl::InvalidArgumentError(text);
}

absl::Status KernelContext::CheckNotStopped() const { return step_.CheckNotStopped(); }

absl::Status KernelContext::NotA(absl::string_view kind, int index) {
  return InvalidArgument("input ", index, " is not a ", kind);
}

KernelFactory Stateless(absl::Status (*compute)(KernelContext&)) {
  return [compute](const KernelSetup&) { return MakeKernel(compute); };
}

KernelOr ConstantKernel(Tensor value) {
  return MakeKernel([value = std::move(value)](KernelContext& context) {
    context.set_output(0, value);
    return absl::OkStatus();
  });
}

absl::Status NoKernelFor(DType dtype) {
  return InvalidArgument("the op does not take dtype ", DTypeName(dtype));
}

}  // namespace graphtap
