// Attributes that tie a node to the ONNX node that it was made for, and to the code that made that.
#pragma once

#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/graph.h"

namespace graphtap {

// Every imported node has these two, which become Node::origin.
inline constexpr const char* kOriginNameAttr = "_origin_name";
inline constexpr const char* kOriginOpAttr = "_origin_op";

// Marks a node whose result is only a step on the way to one of the model's own tensors.
inline constexpr const char* kHelperAttr = "_is_helper";

// Lists, for each input, the model's tensor whose numbers it holds, or "" if there is none.
inline constexpr const char* kInputNamesAttr = "_input_names";

// Only the nodes that make the model's own tensors have these.
inline constexpr const char* kOriginInputsAttr = "_origin_inputs";  // The ONNX node's inputs.
inline constexpr const char* kModuleAttr = "_module";               // Such as "encoder.layer.0".
inline constexpr const char* kStackTraceAttr = "_stack_trace";      // As PyTorch wrote it.

// Returns the attribute, or an empty one if the node lacks it.
inline const proto::AttrValue& AttrOrEmpty(const proto::NodeDef& node, const char* name) {
  const auto found = node.attr().find(name);
  return found == node.attr().end() ? proto::AttrValue::default_instance() : found->second;
}

inline bool IsHelper(const Node& node) { return node.message->attr().contains(kHelperAttr); }

}  // namespace graphtap
