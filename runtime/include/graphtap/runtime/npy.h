// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Takes either byte order, and C or Fortran order. `U` strings become UTF-8, and `V2` is bfloat16.
absl::StatusOr<Tensor> ParseNpy(absl::string_view contents);

// Strings are written as `|S`.
absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor);

// These read and write files in the same way. Errors name the path.
absl::StatusOr<Tensor> ReadNpy(const std::string& path);
absl::Status WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace graphtap
