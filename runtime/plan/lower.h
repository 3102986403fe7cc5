#pragma once

#include "runtime/plan/body.h"

namespace graphtap {

inline constexpr int64_t kMaxOpsInPlan = 2'000'000;
inline constexpr size_t kMaxFunctionNesting = 100;

// Holds what a plan, with all its functions, may still use up.
struct PlanBudget {
  int64_t ops = kMaxOpsInPlan;
  // This limits the constants that their file does not spell out in full.
  uint64_t repeated_bytes = kMaxTensorBytes;
};

struct LowerOptions {
  std::string prefix;  // The names of the nodes start with this.
  bool inline_calls = true;
  PlanBudget* budget = nullptr;
};

// Copies what `source` needs of its graph into `body`. Each use of a reference variable's value
// gets a ReadVariableOp, so that from here on a reference is only a handle.
absl::Status Lower(const Subgraph& source, const LowerOptions& options, Body& body);

}  // namespace graphtap
