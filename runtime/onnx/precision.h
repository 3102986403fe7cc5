// Decides in which precision the ops on halves and bfloat16s are done.
#pragma once

#include "graphtap/runtime/registry.h"
#include "runtime/onnx/op_table.h"

namespace graphtap::onnx {

// Translates a node as ONNX Runtime would run it on that device. On the CPU, arithmetic on short
// floats is done in floats, between casts that CancelCasts() removes where two meet. On a GPU only
// the ops that accumulate over several of our nodes are.
Syms TranslateWidened(const std::string& op, const OpTable::Entry& entry, SourceNode node,
                      Device device);

}  // namespace graphtap::onnx
