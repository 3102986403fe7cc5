#pragma once

#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#define RETURN_IF_ERROR(expression)                             \
  do {                                                          \
    if (absl::Status returned = (expression); !returned.ok()) { \
      return returned;                                          \
    }                                                           \
  } while (false)

#define GRAPHTAP_JOIN_TOKENS(a, b) a##b
#define GRAPHTAP_UNIQUE_NAME(a, b) GRAPHTAP_JOIN_TOKENS(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GRAPHTAP_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, ...) \
  GRAPHTAP_ASSIGN_OR_RETURN(GRAPHTAP_UNIQUE_NAME(result_, __LINE__), target, (__VA_ARGS__))

namespace graphtap {

template <typename... Parts>
[[gnu::cold]] absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Says where a failure happened: "CONTEXT: message", with the same code.
inline absl::Status Within(absl::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> Within(absl::string_view context, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Within(context, result.status());
}

}  // namespace graphtap
