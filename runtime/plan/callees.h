// Describes how calls, If, Case and While pass tensors to their functions.
#pragma once

#include "runtime/plan/body.h"

namespace graphtap {

// Returns the functions that an op runs, checked against its inputs and outputs.
absl::StatusOr<std::vector<Callee>> FindCallees(const Node& node, const FunctionLibrary& library);

// Does the same as FindCallees(), but returns no callees where that would fail.
std::vector<Callee> CalleesOf(const Node& node, const Graph& graph);

// Makes the node call `function` in place of the callee with that index.
void RenameCallee(proto::NodeDef& node, size_t index, const std::string& function,
                  const Registry& registry);

// Returns whether the op runs one function, once, on all its inputs.
bool IsCall(const Operation& op);

// Returns the inputs that are the functions' arguments.
std::span<const TensorId> ArgumentsOf(const Operation& op);

// Returns whether the op is a loop that hands that argument on as it is.
bool IsLoopInvariant(const Operation& op, int argument);

// Returns whether every call that the op makes gets that argument as the op did.
bool IsPassedUnchanged(const Operation& op, int argument);

}  // namespace graphtap
