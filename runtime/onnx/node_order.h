#pragma once

#include <vector>

#include "graphtap/proto/onnx.pb.h"

namespace graphtap::onnx {

using NodeList = google::protobuf::RepeatedPtrField<proto::onnx::Node>;

// Returns the nodes so that each comes after those whose outputs it reads, and otherwise in the
// order of the file. Nodes that wait for a cycle come last.
std::vector<const proto::onnx::Node*> InOrderOfUse(const NodeList& nodes);

}  // namespace graphtap::onnx
