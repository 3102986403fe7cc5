// Hints are attributes by which the ONNX importer and the passes ask a CPU kernel for something
// that its TensorFlow op does not do. A hint is on if it is present, whatever its value.
#pragma once

#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/graph.h"

namespace graphtap {

// Marks a Cast that was added in order to do an op on short floats in floats.
inline constexpr const char* kInsertedCastHint = "_is_inserted";

// Marks an Exp whose smallest results must not be flushed to zero.
inline constexpr const char* kKeepsSubnormalsHint = "_keeps_subnormals";

// Marks a MaxPool that must not skip NaN.
inline constexpr const char* kKeepsNanHint = "_keeps_nan";

// Marks a MaxPool of floats whose padding stands for zeros.
inline constexpr const char* kPadsWithZerosHint = "_pads_with_zeros";

// Marks a Const whose value the importer has built into other nodes, so that a feed would be
// ignored.
inline constexpr const char* kBuiltInHint = "_is_built_in";

inline bool HasHint(const Node& node, const char* hint) {
  return node.message->attr().contains(hint);
}

}  // namespace graphtap
