#include "daemon/stepping/stepper.h"

#include "base/shortage.h"
#include "base/status.h"
#include "daemon/system/log.h"
#include "recorder/run_step.h"
#include "runtime/device/health.h"

namespace graphtap {

Stepper::Stepper(std::shared_ptr<Version> version, JobProgress start, JobContext* context)
    : version_(std::move(version)),
      job_(version_->job()),
      context_(*context),
      saver_(job_.checkpoint ? job_.checkpoint->directory : "",
             [this](const absl::Status& status) {
               context_.tally.SetLastError(status);
               context_.LogError(status.ToString());
               task_.Wake();  // Its turn sets the time of the next try.
             }),
      progress_(std::move(start)),
      checkpointed_steps_(progress_.steps),
      checkpoint_due_(context_.Now() +
                      (job_.checkpoint ? job_.checkpoint->every : absl::InfiniteDuration())),
      step_due_(context_.Now()),
      task_(context->services.scheduler, 1, [this] { RunTurn(); }) {}

void Stepper::SetPaused(bool is_paused) {
  is_paused_ = is_paused;
  task_.Wake();
}

void Stepper::Stop() {
  is_stopping_ = true;
  task_.Wake();
}

void Stepper::Cancel() {
  error_.Report("stopping", absl::CancelledError("the step outlasted shutdown_timeout"));
  task_.Wake();
}

std::optional<Stepper::Ending> Stepper::AwaitEnd(absl::Duration timeout) {
  const MutexLock lock(mutex_);
  while (!ending_) {
    if (!ended_.WaitFor(mutex_, timeout)) break;
  }
  return ending_;
}

std::optional<Stepper::Ending> Stepper::ending() const {
  const MutexLock lock(mutex_);
  return ending_;
}

void Stepper::RunTurn() {
  if (phase_ == Phase::kEnded) return;
  if (phase_ == Phase::kNew) {
    phase_ = Phase::kRunning;
    const auto wake = [this] { task_.Wake(); };
    if (job_.infeed)
      infeed_.emplace(&job_, &version_->model(), &version_->stream(), progress_, &context_, &error_,
                      wake);
    if (job_.streams())
      outfeed_.emplace(&job_, &version_->model(), &version_->stream(), &context_, &error_, wake);
  }
  const absl::Duration start = context_.Now();
  for (absl::Duration now = start; Advance(now);) {
    now = context_.Now();
    if (now > start + kTurnLength) return task_.Wake();
  }
}

// Does the next thing that is due. If there is none, it returns false, and something will wake the
// task when there is. So a stepper that has to wait holds no worker.
bool Stepper::Advance(absl::Duration now) {
  const bool is_over = is_stopping_ || progress_.steps >= job_.steps.value_or(INT64_MAX) ||
                       (infeed_ && infeed_->is_exhausted());
  const bool is_drained = !outfeed_ || outfeed_->is_drained();
  if (error_.has_happened() || (is_over && is_drained)) {
    End();
    return false;
  }
  if (is_over) return false;
  if (IsCheckpointDue(now)) {
    // A checkpoint must not get ahead of the records.
    if (!is_drained) return false;
    BeginCheckpoint();
    return true;
  }
  if (HasUnsavedSteps()) task_.WakeAt(checkpoint_due_);
  if (is_paused_ || (outfeed_ && outfeed_->is_full())) return false;
  if (now < step_due_) {
    task_.WakeAt(step_due_);
    return false;
  }
  std::optional<FeedBatch> batch = infeed_ ? infeed_->Take() : FeedBatch();
  if (!batch) return false;
  Step(*std::move(batch));
  const absl::Duration end = context_.Now();
  context_.tally.TimeStep(end - now);
  // Steps keep to their schedule, but a slow one is not followed by a burst that catches up.
  step_due_ = std::max(step_due_ + *job_.every, end);
  return true;
}

void Stepper::Step(FeedBatch batch) {
  const InFlight::Entry entry = context_.services.in_flight->Add(Activity::kStep, context_.name);
  if (recorder_ == nullptr) recorder_ = std::make_unique<StepRecorder>(context_.run.get());
  Model& model = version_->model();
  batch.feeds.insert(batch.feeds.begin(), model.feeds().begin(), model.feeds().end());
  StepOutcome step = RunStep(
      {.model = model, .feeds = batch.feeds, .options = {.cancelled = &error_.has_happened()}},
      recorder_.get());
  if (infeed_) infeed_->Replay(*recorder_);
  absl::Status status = step.fetched.status();
  if (outfeed_ && status.ok()) {
    outfeed_->Put(std::move(recorder_), *std::move(step.fetched));
  } else {
    // Another thread's error is the one to record, and not the cancellation that it caused.
    if (!absl::IsCancelled(status)) recorder_->RecordResult(model.fetch_names(), step.fetched);
    const absl::Status recorded = recorder_->writer().Finish();
    if (context_.must_sync) status.Update(recorded);
  }
  ++steps_;
  ++progress_.steps;
  progress_.input.Apply(std::move(batch.advance));
  context_.tally.CountStep(status);
  if (step.has_init_failed) error_.Report("init", step.fetched.status());
  if (!status.ok()) HandleFailure(step.number, status);
}

void Stepper::HandleFailure(int64_t step, const absl::Status& status) {
  ++failures_;
  if (!error_.has_happened()) {
    context_.LogError(absl::StrCat("step ", step, " failed: ", status.ToString()));
    // On a GPU that has died, going on would use up rows that were never really tried.
    const bool has_lost_gpu = job_.model.session.device == Device::kGpu && !gpu::FatalError().ok();
    if (!job_.stop_on_error && !has_lost_gpu) return;
    error_.Report(absl::StrCat("step ", step), status);
    is_error_fatal_ = job_.streams();
  }
  is_state_partial_ = true;
}

bool Stepper::HasUnsavedSteps() const {
  return job_.checkpoint && (progress_.steps > checkpointed_steps_ || saver_.is_failing());
}

bool Stepper::IsCheckpointDue(absl::Duration now) const {
  const int64_t new_steps = progress_.steps - checkpointed_steps_;
  return HasUnsavedSteps() &&
         (now >= checkpoint_due_ || new_steps >= job_.checkpoint->steps.value_or(INT64_MAX));
}

void Stepper::BeginCheckpoint() {
  saver_.Save(CatchShortage([&] {
    return TakeCheckpoint(job_, version_->origin(), version_->model().session(), progress_);
  }));
  checkpoint_due_ = context_.Now() + job_.checkpoint->every;
  checkpointed_steps_ = progress_.steps;
}

void Stepper::End() {
  // Steps that the outfeed never reached have results that a restart would not make again.
  is_state_partial_ |= version_->stream().dequeue != nullptr && !outfeed_->has_done_all();
  outfeed_.reset();
  StepRecorder recorder(context_.run.get());
  if (error_.has_happened() && is_error_fatal_ && job_.streams()) {
    recorder.Begin();
    if (infeed_) infeed_->Replay(recorder);
    recorder.writer().Fail(FailureKind::kError, "", error_.status().ToString());
    recorder.writer().Finish().IgnoreError();  // The writer reports its own trouble.
  }
  infeed_.reset();
  saver_.Finish().IgnoreError();  // If that one failed, there are unsaved steps.
  if (HasUnsavedSteps() && !is_state_partial_) {
    BeginCheckpoint();
    error_.Report("at the end", saver_.Finish());
  }

  const absl::Status error = error_.status();
  context_.Log(Severity::kInfo,
               absl::StrCat("ended after ", steps_, " step(s), of which ", failures_, " failed"));
  if (!error.ok()) context_.tally.SetLastError(error);
  const bool is_fatal = !error.ok() && is_error_fatal_;
  if (is_fatal) context_.Log(Severity::kError, error.ToString());
  phase_ = Phase::kEnded;
  {
    const MutexLock lock(mutex_);
    ending_ = {error, is_fatal && !absl::IsCancelled(error), progress_.steps};
  }
  ended_.SignalAll();
  context_.services.on_steps_ended();
}

}  // namespace graphtap
