// What the messages of every protocol have in common.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include "base/status.h"
#include "daemon/messages/redaction.h"
#include "recorder/port.h"

namespace graphtap {

// The most inputs that a request may give, and the most outputs that it may name.
inline constexpr size_t kMaxNamedTensors = 4096;

inline absl::Status TooManyTensors() {
  return InvalidArgument("The limit is ", kMaxNamedTensors, " inputs, and as many outputs.");
}

// Returns the number of elements in a shape that a caller has declared. The size of the message
// does not bound two kinds of shape, so these have a limit of their own: an empty string takes two
// bytes to send and 32 to hold, and an op can make a large tensor of an empty one with large other
// sizes.
inline absl::StatusOr<int64_t> CountDeclared(DType dtype, Shape shape) {
  constexpr int64_t kLimit = int64_t{1} << 24;
  ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
  if (dtype == DType::kString && size > kLimit)
    return InvalidArgument("the limit is ", kLimit, " strings");
  if (size > 0) return size;
  std::ranges::replace(shape, 0, 1);
  if (CountElements(shape).value_or(INT64_MAX) <= kLimit) return 0;
  return InvalidArgument("the limit on the product of an empty tensor's other sizes is ", kLimit);
}

// What a request asks for, apart from its tensors.
struct Call {
  absl::string_view signature;       // Empty for the default.
  std::vector<std::string> outputs;  // Their keys. None stands for all.
  std::string id;                    // If this is set, it replaces the request's id.
  absl::Duration max_queue_time = absl::InfiniteDuration();
};

// What a step gave, for the reply.
struct Answer {
  // Returns the output with that key, or null.
  const Tensor* Find(absl::string_view key) const {
    const auto port = std::ranges::find(ports, key, &Port::key);
    return port == ports.end() ? nullptr : &outputs[port - ports.begin()];
  }

  std::span<const Tensor> inputs;
  const Ports& ports;  // There is an output for each.
  std::span<const Tensor> outputs;
  absl::string_view model;
  int64_t version = 0;
  absl::string_view signature;
};

inline std::string ListKeys(const Ports& ports) {
  return absl::StrJoin(ports, ", ", [](std::string* out, const Port& port) { *out += port.key; });
}

// Returns those of the `optional` ports that `inputs` has a key for. Fails unless it has all the
// `required` ones, and no others.
template <typename Input>
absl::StatusOr<Ports> MatchInputs(const absl::flat_hash_map<absl::string_view, Input>& inputs,
                                  const Ports& optional, const Ports& required) {
  const auto is_given = [&](const Port& port) { return inputs.contains(port.key); };
  Ports given;
  std::ranges::copy_if(optional, std::back_inserter(given), is_given);
  const auto missing = std::ranges::find_if_not(required, is_given);
  if (missing == required.end() && inputs.size() == required.size() + given.size()) return given;

  const std::string takes =
      absl::StrCat(". The signature takes ", ListKeys(required),
                   optional.empty() ? "" : ", and optionally ", ListKeys(optional));
  for (const auto& [key, input] : inputs) {
    if (std::ranges::count(required, key, &Port::key) +
            std::ranges::count(given, key, &Port::key) ==
        0)
      return InvalidArgument("There is no input ", Named(key), takes);
  }
  return InvalidArgument("The request lacks the input '", missing->key, "'", takes);
}

}  // namespace graphtap
