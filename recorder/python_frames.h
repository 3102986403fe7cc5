// The frames of the Python code that made a node.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/strings/string_view.h>

namespace graphtap {

struct PythonFrame {
  std::string file;
  int64_t line = 0;
  std::string function;
  std::string code;
};

// Reads the stack trace that either of PyTorch's exporters leaves on a node. The outermost frame is
// first.
std::vector<PythonFrame> ParseStackTrace(absl::string_view trace);

// Returns whether the frame is inside TensorFlow, Keras or PyTorch.
bool IsInFramework(const PythonFrame& frame);

// Returns whether the frame is in a package that was installed, and so not the user's own.
bool IsInPackage(const PythonFrame& frame);

// Returns "FILE:LINE", and then any code on a line of its own.
std::string FormatSource(absl::string_view file, int64_t line, absl::string_view code);

// Lists the frames from the outermost in, without the directories that say nothing.
std::string FormatTrace(std::span<const PythonFrame> frames);

}  // namespace graphtap
