#include "runtime/kernels/text/strings.h"

#include "base/units.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/types.h"

namespace graphtap {

absl::Status TextBudget::Spend(uint64_t bytes, uint64_t times) {
  if (__builtin_mul_overflow(bytes, times, &bytes) || bytes > left_) {
    return absl::ResourceExhaustedError("an op may make at most " + FormatBytes(kMaxTextBytes) +
                                        " of text");
  }
  left_ -= bytes;
  return absl::OkStatus();
}

absl::Status TextBudget::Append(absl::string_view text, std::string& out) {
  RETURN_IF_ERROR(Spend(text.size()));
  out.append(text.data(), text.size());
  return absl::OkStatus();
}

absl::StatusOr<absl::string_view> ReadText(const Tensor& tensor, absl::string_view what) {
  RETURN_IF_ERROR(CheckRank(tensor, 0, what));
  return tensor.values<std::string>()[0];
}

absl::Status MakeStrings(KernelContext& context, const Shape& shape,
                         absl::FunctionRef<absl::Status(int64_t, std::string&)> make) {
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, shape));
  const std::span<std::string> strings = output->mutable_values<std::string>();
  TextBudget budget;
  for (int64_t i = 0; i < output->size(); ++i) {
    RETURN_IF_ERROR(make(i, strings[i]));
    RETURN_IF_ERROR(budget.Spend(strings[i].size()));
  }
  return absl::OkStatus();
}

absl::Status MapStrings(KernelContext& context,
                        absl::FunctionRef<absl::StatusOr<std::string>(const std::string&)> map) {
  const Tensor& input = context.input(0);
  return MakeStrings(context, input.shape(), [&](int64_t i, std::string& out) -> absl::Status {
    ASSIGN_OR_RETURN(out, map(input.values<std::string>()[i]));
    return absl::OkStatus();
  });
}

absl::Status SetStrings(KernelContext& context, int output, std::span<std::string> strings) {
  ASSIGN_OR_RETURN(Tensor* const tensor, context.AllocateOutput(output, {std::ssize(strings)}));
  std::ranges::move(strings, tensor->mutable_values<std::string>().begin());
  return absl::OkStatus();
}

absl::StatusOr<bool> CountsCharacters(const Node& node) {
  ASSIGN_OR_RETURN(const std::string unit, ReadChoice(node, "unit", {"BYTE", "UTF8_CHAR"}));
  return unit != "BYTE";
}

absl::StatusOr<Tensor> ParseNumbers(const Tensor& strings, DType dtype) {
  constexpr Types<float, double, int32_t, int64_t, uint32_t, uint64_t> kParsed;
  if (!IsOneOf(kParsed, dtype)) return NoKernelFor(dtype);
  ASSIGN_OR_RETURN(Tensor numbers, Tensor::Allocate(dtype, strings.shape()));
  const auto texts = strings.values<std::string>();
  size_t done = 0;
  Dispatch(kParsed, dtype, [&]<typename T>() {
    const std::span<T> values = numbers.mutable_values<T>();
    while (done < texts.size() && ParseNumber(texts[done], values[done])) ++done;
  });
  if (done == texts.size()) return numbers;
  return InvalidArgument("StringToNumberOp could not correctly convert string: ", texts[done]);
}

}  // namespace graphtap
