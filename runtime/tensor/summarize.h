// Writes a tensor's elements as text, byte for byte as TensorFlow prints them.
#pragma once

#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Appends in the style of Print and Assert: the first `limit` elements, as in "[0 1][2...]...". A
// negative limit shows all.
void AppendLeadingElements(const Tensor& tensor, int64_t limit, std::string& out);

// Appends in the style of StringFormat and tf.print: `limit` elements from both ends of each
// dimension, as in "[0 1 ... 8 9]".
void AppendEdgeElements(const Tensor& tensor, int64_t limit, std::string& out);

// Appends in the same layout, but with the subnormal and complex numbers that TensorFlow prints as
// 0 and "?".
void AppendExactElements(const Tensor& tensor, int64_t limit, std::string& out);

// Returns the tensor's size, with the contents of its strings.
size_t SizeInBytes(const Tensor& tensor);

}  // namespace graphtap
