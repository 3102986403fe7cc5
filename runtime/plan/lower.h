#pragma once

#include "runtime/plan/body.h"

namespace graphtap {

inline constexpr int64_t kMaxOpsInPlan = 2'000'000;
inline constexpr size_t kMaxFunctionNesting = 100;

// What a plan may yet take, with all its functions.
struct PlanBudget {
  int64_t ops = kMaxOpsInPlan;
  uint64_t repeated_bytes = kMaxTensorBytes;  // Of constants that their file does not spell out.
};

struct LowerOptions {
  std::string prefix;  // For the names of the nodes.
  bool inline_calls = true;
  PlanBudget* budget = nullptr;
};

// Copies what `source` needs of its graph into `body`. Each use of a reference variable's value
// gets a ReadVariableOp, so that from here on a reference is only a handle.
absl::Status Lower(const Subgraph& source, const LowerOptions& options, Body& body);

}  // namespace graphtap
