// Holds what the ops on strings share.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/numbers.h>

#include "base/status.h"
#include "graphtap/runtime/kernel.h"

namespace graphtap {

// The most text that one op may make. The limits on tensors do not count the bytes of strings.
inline constexpr uint64_t kMaxTextBytes = uint64_t{1} << 30;

class TextBudget {
 public:
  absl::Status Spend(uint64_t bytes, uint64_t times = 1);

  // Counts `text` against the budget, and then appends it.
  absl::Status Append(absl::string_view text, std::string& out);

 private:
  uint64_t left_ = kMaxTextBytes;
};

// Returns the one string of a scalar. `what` names it in the error.
absl::StatusOr<absl::string_view> ReadText(const Tensor& tensor, absl::string_view what);

// Sets output 0, of that shape, with each string made by `make(index, string)`.
absl::Status MakeStrings(KernelContext& context, const Shape& shape,
                         absl::FunctionRef<absl::Status(int64_t, std::string&)> make);

// Sets output 0 to `map` of each string of input 0.
absl::Status MapStrings(KernelContext& context,
                        absl::FunctionRef<absl::StatusOr<std::string>(const std::string&)> map);

template <typename T>
absl::Status MapStringsTo(KernelContext& context, const auto& map) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, input.shape()));
  std::ranges::transform(input.values<std::string>(), output->mutable_values<T>().begin(), map);
  return absl::OkStatus();
}

// Moves the strings into an output, as a vector.
absl::Status SetStrings(KernelContext& context, int output, std::span<std::string> strings);

// Returns whether a node's `unit` is UTF8_CHAR, and not BYTE.
absl::StatusOr<bool> CountsCharacters(const Node& node);

inline bool ParseNumber(absl::string_view text, float& number) {
  return absl::SimpleAtof(text, &number);
}
inline bool ParseNumber(absl::string_view text, double& number) {
  return absl::SimpleAtod(text, &number);
}
bool ParseNumber(absl::string_view text, auto& number) { return absl::SimpleAtoi(text, &number); }

absl::StatusOr<Tensor> ParseNumbers(const Tensor& strings, DType dtype);

}  // namespace graphtap
