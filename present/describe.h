#pragma once

#include <string>
#include <vector>

#include "graphtap/reader/contents.h"

namespace graphtap {

// Returns what a value holds, for people: a number, a print's text, "png of 12 KiB". Control
// characters are not escaped.
std::string Describe(const Value& value);

// Returns the lines that say which request and which code a failure came from.
std::vector<std::string> DescribeOrigin(const Value& value);

// Returns both of those, as a line of `cat` shows them. This is for Filter::describe.
std::string DescribeWithOrigin(const Value& value);

// Returns a small tensor's elements in the layout of tf.print, and the edges of a larger one.
std::string PreviewElements(const TensorInfo& info);

}  // namespace graphtap
