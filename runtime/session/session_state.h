#pragma once

#include "graphtap/base/mutex.h"
#include "runtime/session/compile.h"

namespace graphtap {

struct Session::State {
  // Returns the variable's value if it counts as a constant, and otherwise an empty tensor.
  Tensor FrozenValue(Variable& variable) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Returns the variable's value on the host, or an empty tensor if it has none.
  absl::StatusOr<Tensor> HostValue(Variable& variable) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Adds (+1) or removes (-1) a plan's claim to write variables.
  void CountWriter(const Writes& writes, int change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  const std::shared_ptr<const Graph> graph;
  const SessionOptions options;
  Resources resources;

  // This changes whenever FrozenValue may give another answer.
  std::atomic<int64_t> generation = 0;

  std::atomic<int64_t> change_count = 0;

  Mutex mutex;  // Take it before any variable's mutex.
  // The first plan opens the device. This stays null in a session for the CPU.
  std::unique_ptr<gpu::DeviceSession> device ABSL_GUARDED_BY(mutex);
  absl::flat_hash_map<const Variable*, int> writers ABSL_GUARDED_BY(mutex);
  int writers_of_any ABSL_GUARDED_BY(mutex) = 0;
  absl::flat_hash_set<std::string> planned_logging_nodes ABSL_GUARDED_BY(mutex);
};

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(std::shared_ptr<Session::State> session,
                                               const StepSpec& spec);

}  // namespace graphtap
