// Recognises files that people take for a model or a log, and that graphtap cannot read.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

namespace graphtap {

// RefuseForeignFile() needs no more of a file's start than this.
inline constexpr size_t kForeignFileHeadBytes = 128;

enum class Expected : uint8_t { kModel, kRecords };

// If the file is a PyTorch, Keras or TensorFlow Lite model, a Git LFS pointer or the like, returns
// an error that names `path`, says what the file is, and says what to do. `head` is the file's
// start. That decides if it can, and otherwise the name's extension does.
absl::Status RefuseForeignFile(absl::string_view path, absl::string_view head, Expected expected);

}  // namespace graphtap
