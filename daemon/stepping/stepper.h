#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "daemon/stepping/checkpoint_saver.h"
#include "daemon/stepping/infeed.h"
#include "daemon/stepping/outfeed.h"
#include "daemon/versions/version.h"
#include "daemon/work/job_context.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// Runs the steps that a job takes by itself, on its schedule or as its infeed allows, with one
// version of its model. Thread-safe.
class Stepper {
 public:
  struct Ending {
    absl::Status error;     // OK if it ran out of steps or input, or was told to stop.
    bool is_fatal = false;  // The error should make the daemon exit with a failure.
    int64_t steps = 0;
  };

  // The stepper does nothing before SetPaused() or Stop(). It must have ended before it is
  // destroyed, and `context` must outlive it.
  Stepper(std::shared_ptr<Version> version, JobProgress start, JobContext* context);

  void SetPaused(bool is_paused);

  // Lets the running step finish, drains the outfeed and checkpoints.
  void Stop();

  // Interrupts whatever is running.
  void Cancel();

  // Both return nothing if the stepper has not ended. The first waits up to `timeout` for that.
  std::optional<Ending> AwaitEnd(absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_);
  std::optional<Ending> ending() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether the last checkpoint failed, or hangs.
  bool is_checkpoint_failing() const { return saver_.is_failing(); }

  const std::shared_ptr<Version>& version() const { return version_; }

 private:
  enum class Phase : uint8_t { kNew, kRunning, kEnded };

  void RunTurn();
  bool Advance(absl::Duration now);
  void Step(FeedBatch batch);
  void HandleFailure(int64_t step, const absl::Status& status);
  bool HasUnsavedSteps() const;
  bool IsCheckpointDue(absl::Duration now) const;
  void BeginCheckpoint();
  void End();

  const std::shared_ptr<Version> version_;
  const JobConfig& job_;
  JobContext& context_;
  std::atomic<bool> is_paused_ = false;
  std::atomic<bool> is_stopping_ = false;
  FirstError error_;
  CheckpointSaver saver_;

  // Only the task uses these, and it runs one turn at a time.
  JobProgress progress_;
  int64_t checkpointed_steps_;
  absl::Duration checkpoint_due_;
  absl::Duration step_due_;
  Phase phase_ = Phase::kNew;

  // A step stopped halfway, so the variables may be between two steps, and must not be saved.
  bool is_state_partial_ = false;

  // False once the error is known to be just a failed step of a job that streams no data.
  bool is_error_fatal_ = true;
  int64_t steps_ = 0;
  int64_t failures_ = 0;
  std::unique_ptr<StepRecorder> recorder_;
  std::optional<Infeed> infeed_;
  std::optional<Outfeed> outfeed_;

  mutable Mutex mutex_;
  CondVar ended_;
  std::optional<Ending> ending_ ABSL_GUARDED_BY(mutex_);
  Scheduler::Task task_;
};

}  // namespace graphtap
