#include "daemon/serving/request.h"

#include <absl/strings/str_cat.h>

namespace graphtap {

std::string Request::DescribeUndeclaredShapes() const {
  std::string text;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = endpoint->inputs[i];
    if (port.shape.Admits(inputs[i].shape())) continue;
    absl::StrAppend(&text, text.empty() ? "" : "; ", "input '", port.key, "' has the shape ",
                    ShapeText(inputs[i].shape()), ", and the model takes ", port.shape.ToString());
  }
  return text;
}

bool IsCallersFault(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kAborted:
    case kAlreadyExists:
    case kCancelled:
    case kFailedPrecondition:
    case kInvalidArgument:
    case kNotFound:
    case kOutOfRange:
    case kPermissionDenied:
    case kResourceExhausted:
    case kUnauthenticated:
      return true;
    default:
      return false;
  }
}

}  // namespace graphtap
