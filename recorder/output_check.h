// The check of every step's outputs for NaN and infinity. Unlike check_numerics it costs a healthy
// step next to nothing, and it finds the op to blame by running the step again.
#pragma once

#include <span>

#include <absl/time/time.h>

#include "graphtap/base/mutex.h"
#include "graphtap/runtime/session.h"

namespace graphtap {

// What counts against an output. kNan is for a model that gives infinities on purpose.
enum class OutputCheck : uint8_t { kOff, kNan, kNonFinite };

// Returns the first of the outputs that fails the check, or null.
const Tensor* FindBadOutput(OutputCheck check, std::span<const Tensor> outputs);

// Runs steps again, with every op checked. That takes a new plan, which is not kept, since it holds
// a second copy of the weights. So it is rationed: one at a time, ten at once and then one a
// second, and fewer if they would take over a twentieth of the time. Thread-safe.
class NumericsRerun {
 public:
  // `listener` hears of the op to blame, and of nothing else that the step says. The error says why
  // the step did not run to its end.
  absl::Status Run(Session& session, StepSpec spec, std::span<const Tensor> feeds,
                   RunOptions options, Listener& listener) ABSL_LOCKS_EXCLUDED(mutex_);

  // Most of it went into making the plan, which cannot be cut short.
  absl::Duration last_duration() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  bool TryToStart(absl::Duration now) ABSL_LOCKS_EXCLUDED(mutex_);

  mutable Mutex mutex_;
  absl::Duration last_duration_ ABSL_GUARDED_BY(mutex_);
  bool is_running_ ABSL_GUARDED_BY(mutex_) = false;
  // When the runs so far will have been paid for, on Clock::Elapsed().
  absl::Duration paid_at_ ABSL_GUARDED_BY(mutex_) = -absl::InfiniteDuration();
};

}  // namespace graphtap
