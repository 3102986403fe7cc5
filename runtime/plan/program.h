// A step or a function, ready to run: a list of kernel calls over numbered slots.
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
  std::vector<int> releases;  // The slots that nothing reads afterwards.
};

// What an instruction needs besides, in a program with TensorFlow 1's control flow. There an empty
// slot is a dead tensor: it lies on the untaken side of a Switch.
struct RunCondition {
  enum class Runs : uint8_t { kIfAllLive, kIfAnyInputLive, kAlways };
  struct Loop {
    int begin = 0;
    std::vector<int> back_edges;  // It goes round again if one of these slots is live.
    std::vector<int> invariants;  // Slots to release once it is over.
  };

  Runs runs = Runs::kIfAllLive;
  std::vector<int> controls;  // Instructions that must have run.
  std::vector<Loop> loops;    // Those that end here, innermost first.
};

struct Program {
  static constexpr int kUnused = -1;

  int index = 0;                // Among its plan's programs.
  std::vector<Tensor> slots;    // As a call finds them: empty, but for the constants.
  std::vector<int> parameters;  // The slot of each, or kUnused.
  std::vector<Instruction> instructions;
  std::vector<RunCondition> run_conditions;  // One for each instruction, or none.
  std::vector<InputSlot> results;
  std::vector<absl::string_view> result_names;
  std::vector<int> final_releases;  // Results that a call could not take.
};

}  // namespace graphtap
