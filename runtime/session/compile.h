#pragma once

#include <deque>

#include <absl/container/flat_hash_set.h>

#include "runtime/device/device_session.h"
#include "runtime/passes/passes.h"
#include "runtime/plan/program.h"

namespace graphtap {

// The variables that a plan can change.
struct Writes {
  absl::flat_hash_set<const Variable*> variables;
  bool any = false;  // It writes through a handle that is known only as it runs.
};

// A step and the functions that it calls.
struct Executable {
  const Program& main() const { return programs.front(); }

  std::deque<Body> bodies;
  std::deque<Program> programs;
  // A dtype is kInvalid where the feed replaces an unknown op's output that nothing reads.
  std::vector<DType> feed_dtypes;
  Writes writes;
  bool changes_state = false;
  bool changes_objects = false;  // The objects are variables, tables and queues.
  std::vector<absl::string_view> logging_nodes;
};

// Lowers a step and its functions, runs the passes, and makes the kernels. `device` is null for the
// CPU.
absl::StatusOr<std::unique_ptr<Executable>> Compile(const Subgraph& step,
                                                    const PassContext& context,
                                                    gpu::DeviceSession* device);

}  // namespace graphtap
