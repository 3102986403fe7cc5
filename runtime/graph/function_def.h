// Converts between a function's nodes and a graph's. Where a graph says "node:N", a function says
// "node:argument:K".
#pragma once

#include "runtime/graph/function_library.h"

namespace graphtap {

// Returns how many tensors an argument of a node with those attributes stands for.
uint64_t CountTensors(const OpDef::Types& types,
                      const google::protobuf::Map<std::string, proto::AttrValue>& attrs);

struct FunctionParts {
  std::string name;
  proto::GraphDef body;  // Its placeholders are the parameters, in order.
  std::vector<std::pair<std::string, DType>> results;
  std::vector<std::string> effects;
};

// Returns the function in the form that TensorFlow reads. `find_op` may return null.
proto::FunctionDef MakeFunctionDef(FunctionParts parts,
                                   absl::FunctionRef<const OpDef*(absl::string_view)> find_op);

// Returns the parts of `function`, to change and then pass to MakeFunctionDef().
FunctionParts TakeApart(const Function& function);

// Returns a name for a changed copy of `function` that neither library has.
std::string NameCopy(const Function& function, const proto::FunctionDefLibrary& added);

}  // namespace graphtap
