#pragma once

#include "runtime/session/compile.h"

namespace graphtap {

struct Session::State {
  // The variable's value if it counts as a constant, and otherwise nothing. Hold `mutex`.
  Tensor FrozenValue(Variable& variable) const;

  // Its value on the host, or nothing if it has none. Hold `mutex`.
  absl::StatusOr<Tensor> HostValue(Variable& variable) const;

  // Adds (+1) or removes (-1) a plan's claim to write variables. Hold `mutex`.
  void CountWriter(const Writes& writes, int change);

  const std::shared_ptr<const Graph> graph;
  const SessionOptions options;
  Resources resources;

  // Changes whenever FrozenValue may give another answer.
  std::atomic<int64_t> generation = 0;

  std::atomic<int64_t> change_count = 0;

  std::mutex mutex;
  std::unique_ptr<gpu::DeviceSession> device;  // From the first plan on, unless it is for the CPU.
  absl::flat_hash_map<const Variable*, int> writers;
  int writers_of_any = 0;
  absl::flat_hash_set<std::string> planned_logging_nodes;
};

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(std::shared_ptr<Session::State> session,
                                               const StepSpec& spec);

}  // namespace graphtap
