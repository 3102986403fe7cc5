// A plan's form in memory: a list of kernel calls over numbered slots.
#pragma once

#include <vector>

#include "graphtap/runtime/kernel.h"

namespace graphtap {

struct Instruction {
  const Node* node = nullptr;
  const Kernel* kernel = nullptr;
  std::vector<InputSlot> inputs;
  int first_output = 0;  // The outputs have consecutive slots.
};

// Feed k goes into slot k.
struct FeedRule {
  std::string name;
  DType dtype = DType::kInvalid;  // Where unknown, any will do.
  PartialShape shape;
};

struct Program {
  std::vector<FeedRule> feeds;
  std::vector<Instruction> instructions;
  std::vector<InputSlot> fetches;
  int slot_count = 0;
};

// Prunes the graph to what `spec` needs, and assigns the slots. Leaves the kernels null.
absl::StatusOr<Program> Compile(const Graph& graph, const StepSpec& spec);

// `owner` keeps the program's nodes and kernels alive.
std::unique_ptr<Plan> MakeExecutor(Program program, std::shared_ptr<const void> owner);

}  // namespace graphtap
