// An error may quote what the caller sent, but the log keeps that only if the job asks for it.
#pragma once

#include <string>

#include <absl/strings/string_view.h>

namespace graphtap {

// Returns `named "NAME"`, for a name that came from the caller.
std::string Named(absl::string_view name);

// Takes out of an error's message what Named() and JsonValue::Describe() put there, and the names
// of signatures and features.
std::string WithoutQuotedValues(absl::string_view message);

}  // namespace graphtap
