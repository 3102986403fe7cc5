// A Program is a step or a function, ready to run: a list of kernel calls over numbered slots.
#pragma once

#include <memory>
#include <vector>

#include "graphtap/runtime/kernel.h"

namespace graphtap {

struct Instruction {
  const Node* node = nullptr;
  std::unique_ptr<Kernel> kernel;
  std::vector<InputSlot> inputs;
  int first_output = 0;       // The outputs have consecutive slots.
  std::vector<int> releases;  // Nothing reads these slots afterwards.
};

// Says when an instruction runs, in a program with TensorFlow 1's control flow. There an empty slot
// is a dead tensor: it lies on the untaken side of a Switch.
struct RunCondition {
  enum class Runs : uint8_t { kIfAllLive, kIfAnyInputLive, kAlways };
  struct Loop {
    int begin = 0;
    std::vector<int> back_edges;  // The loop repeats if one of these slots is live.
    std::vector<int> invariants;  // These slots are released when the loop ends.
  };

  Runs runs = Runs::kIfAllLive;
  std::vector<int> controls;  // These instructions must have run.
  std::vector<Loop> loops;    // These loops end here. The innermost is first.
};

struct Program {
  static constexpr int kUnused = -1;

  int index = 0;                // This is its place among its plan's programs.
  std::vector<Tensor> slots;    // A call starts with these, which are empty but for the constants.
  std::vector<int> parameters;  // Each parameter has a slot, or kUnused.
  std::vector<Instruction> instructions;
  // Each instruction has one, unless there are none at all.
  std::vector<RunCondition> run_conditions;
  std::vector<InputSlot> results;
  std::vector<absl::string_view> result_names;
  std::vector<int> final_releases;  // These slots are released after the results are taken.
};

}  // namespace graphtap
