#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <optional>

#include "daemon/data/infeed.h"
#include "daemon/jobs/checkpoint_saver.h"
#include "daemon/jobs/outfeed.h"
#include "daemon/versions/version.h"
#include "daemon/work/context.h"

namespace graphtap {

// Runs the steps that a job takes by itself, on its schedule or as its infeed allows, with one
// version of its model. Thread-safe.
class Stepper {
 public:
  struct Ending {
    absl::Status error;     // OK if it ran out of steps or input, or was told to stop.
    bool is_fatal = false;  // The error is more than a failed step of a job that only watches.
    int64_t steps = 0;
  };

  // It does nothing before SetPaused() or Stop(). `context` must outlive it. `on_end` is called on
  // a worker.
  Stepper(std::shared_ptr<Version> version, JobProgress start, JobContext* context,
          std::function<void()> on_end);

  // It must have ended.
  ~Stepper() = default;

  void SetPaused(bool is_paused);

  // Lets the running step finish, drains the outfeed and checkpoints.
  void Stop();

  // Interrupts whatever is running.
  void Cancel();

  // Nothing if it has still not ended after `timeout`.
  std::optional<Ending> AwaitEnd(absl::Duration timeout);

  // Whether the last checkpoint failed, or hangs.
  bool is_checkpoint_owed() const { return saver_.has_trouble(); }

  const std::shared_ptr<Version>& version() const { return version_; }

 private:
  void RunTurn();
  bool Advance(absl::Duration now);
  void Step(FeedBatch batch);
  void NoteFailure(int64_t step, const absl::Status& status);
  bool HasUnsavedSteps() const;
  bool IsCheckpointDue(absl::Duration now) const;
  void BeginCheckpoint();
  void End();

  const std::shared_ptr<Version> version_;
  const JobConfig& job_;
  JobContext& context_;
  const std::function<void()> on_end_;
  std::atomic<bool> is_paused_ = false;
  std::atomic<bool> is_stopping_ = false;
  FirstError error_;
  CheckpointSaver saver_;

  // Only turns use these.
  JobProgress progress_;
  int64_t checkpointed_steps_;
  absl::Duration checkpoint_due_;
  absl::Duration step_due_;
  bool has_begun_ = false;
  bool is_torn_ = false;  // A step stopped halfway, so the variables may be between two steps.
  bool is_fatal_ = true;
  int64_t steps_ = 0;
  int64_t failures_ = 0;
  std::unique_ptr<StepRecorder> recorder_;
  std::optional<Infeed> infeed_;
  std::optional<Outfeed> outfeed_;

  std::mutex mutex_;
  std::condition_variable ended_;
  std::optional<Ending> ending_;
  Scheduler::Lane lane_;
};

}  // namespace graphtap
