#pragma once

#include "graphtap/runtime/session.h"

namespace graphtap {

// The session may use no files, and little memory.
inline SessionOptions ConfinedSession() {
  return {.writable_directories = std::vector<std::string>(),
          .threads = 1,
          .max_step_bytes = uint64_t{1} << 20};
}

// The step prints nothing, and has little time.
inline RunOptions BriefRun() {
  static Listener silence;
  static Listener* const kSilence = &silence;
  return {.listeners = {&kSilence, 1}, .timeout = absl::Milliseconds(20)};
}

// The plan runs twice, since the second step finds the state and the memory of the first.
inline void RunIfPossible(Session& session, const StepSpec& spec, std::span<const Tensor> feeds) {
  const absl::StatusOr<std::unique_ptr<Plan>> plan = session.Prepare(spec);
  if (plan.ok() && (*plan)->RunWith(feeds, BriefRun()).ok())
    (*plan)->RunWith(feeds, BriefRun()).IgnoreError();
}

}  // namespace graphtap
