#pragma once

#include <string>

#include "graphtap/reader/contents.h"

namespace graphtap {

// What a value holds, for people: a number, a print's text, "1 png, 12 KiB". Not yet escaped.
std::string Describe(const Value& value);

// A small tensor's elements in the layout of tf.print, and the edges of a larger one.
std::string PreviewElements(const TensorInfo& info);

}  // namespace graphtap
