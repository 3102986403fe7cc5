// Callers give and take only tensors. This turns those into a model's inputs, and its outputs into
// those, whatever their types.
#pragma once

#include "graphtap/runtime/saved_model.h"
#include "runtime/onnx/builder.h"

namespace graphtap::onnx {

// Adds an input's placeholders to the graph and to the signature, and returns its value. `name` has
// been claimed for it. `stored` is its initializer, if it has one.
Sym AddInput(Builder& b, const proto::onnx::ValueInfo& input, const std::string& name,
             const Sym& stored, Signature& signature);

// Returns the tensor that stands for an output's value.
Sym ToPort(const Sym& value);

SignatureTensor DescribeOutput(const proto::onnx::ValueInfo& output, const std::string& name,
                               const ValueType& type);

// LightGBM's converter declares one label, however many rows there are. Taken at its word, that
// would keep the model's requests from being batched.
void FreeLabelCounts(const proto::onnx::Graph& graph, Signature& signature);

}  // namespace graphtap::onnx
