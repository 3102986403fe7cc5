#include "daemon/jobs/stepper.h"

#include "base/shortage.h"
#include "base/status.h"
#include "daemon/system/log.h"
#include "runtime/device/health.h"

namespace graphtap {

Stepper::Stepper(std::shared_ptr<Version> version, JobProgress start, JobContext* context,
                 std::function<void()> on_end)
    : version_(std::move(version)),
      job_(version_->job()),
      context_(*context),
      on_end_(std::move(on_end)),
      saver_(job_.checkpoint ? job_.checkpoint->directory : "",
             [this](const absl::Status& status) {
               context_.tally.NoteError(status);
               context_.LogError(status.ToString());
               lane_.Wake();  // To set the time of the next try.
             }),
      progress_(std::move(start)),
      checkpointed_steps_(progress_.steps),
      checkpoint_due_(SystemClock().Elapsed() +
                      (job_.checkpoint ? job_.checkpoint->every : absl::InfiniteDuration())),
      step_due_(SystemClock().Elapsed()),
      lane_(&context->scheduler, 1, [this] { RunTurn(); }) {}

void Stepper::SetPaused(bool is_paused) {
  is_paused_ = is_paused;
  lane_.Wake();
}

void Stepper::Stop() {
  is_stopping_ = true;
  lane_.Wake();
}

void Stepper::Cancel() {
  error_.Report("stopping", absl::CancelledError("the step outlasted shutdown_timeout"));
  lane_.Wake();
}

std::optional<Stepper::Ending> Stepper::AwaitEnd(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, absl::ToChronoNanoseconds(timeout), [&] { return ending_.has_value(); });
  return ending_;
}

void Stepper::RunTurn() {
  if (ending_) return;
  if (!std::exchange(has_begun_, true)) {
    const auto wake = [this] { lane_.Wake(); };
    if (job_.infeed)
      infeed_.emplace(&job_, &version_->stream(), progress_, &context_, &error_, wake);
    if (job_.streams())
      outfeed_.emplace(&job_, &version_->model(), &version_->stream(), &context_, &error_, wake);
  }
  const absl::Duration start = SystemClock().Elapsed();
  for (absl::Duration now = start; Advance(now);) {
    now = SystemClock().Elapsed();
    if (now > start + kTurnLength) return lane_.Wake();
  }
}

// Does the next thing that is due. If there is none, it returns false, and something will wake the
// lane when there is: it never waits on a worker.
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
  if (HasUnsavedSteps()) lane_.WakeAt(checkpoint_due_);
  if (is_paused_ || (outfeed_ && outfeed_->is_full())) return false;
  if (now < step_due_) {
    lane_.WakeAt(step_due_);
    return false;
  }
  std::optional<FeedBatch> batch = infeed_ ? infeed_->Take() : FeedBatch();
  if (!batch) return false;
  Step(*std::move(batch));
  const absl::Duration end = SystemClock().Elapsed();
  context_.tally.TimeStep(end - now);
  // Steps keep to their beat, but a slow one is not made up for with a burst.
  step_due_ = std::max(step_due_ + *job_.every, end);
  return true;
}

void Stepper::Step(FeedBatch batch) {
  const InFlight::Mark mark = context_.in_flight.Add(Activity::kStep, context_.name);
  if (recorder_ == nullptr) recorder_ = std::make_unique<StepRecorder>(context_.run.get());
  Model& model = version_->model();
  const int64_t step = recorder_->Begin({}, &model);
  Listener* const listener = recorder_.get();
  const RunOptions options{
      .listeners = {&listener, 1}, .cancelled = &error_.has_happened(), .step = step};
  const absl::Status init = model.Initialize(options.listeners, options.cancelled);
  batch.feeds.insert(batch.feeds.begin(), model.feeds().begin(), model.feeds().end());
  absl::StatusOr<std::vector<Tensor>> fetched = init.ok() ? model.Step(batch.feeds, options) : init;
  recorder_->Conclude(model.step(), batch.feeds, fetched);
  if (infeed_) infeed_->Replay(*recorder_);
  absl::Status status = fetched.status();
  if (outfeed_ && status.ok()) {
    outfeed_->Put(std::move(recorder_), *std::move(fetched));
  } else {
    // Another thread's error is the one to record, and not the cancellation that it caused.
    if (!absl::IsCancelled(status)) recorder_->RecordResult(model.fetch_names(), fetched);
    const absl::Status recorded = recorder_->writer().Finish();
    if (context_.must_sync) status.Update(recorded);
  }
  ++steps_;
  ++progress_.steps;
  progress_.input.Apply(std::move(batch.advance));
  context_.tally.CountStep(status);
  if (!init.ok()) error_.Report("init", init);
  if (!status.ok()) NoteFailure(step, status);
}

void Stepper::NoteFailure(int64_t step, const absl::Status& status) {
  ++failures_;
  if (!error_.has_happened()) {
    context_.LogError(absl::StrCat("step ", step, " failed: ", status.ToString()));
    // On a GPU that has died, going on would use up rows that were never really tried.
    const bool has_lost_gpu = job_.model.session.device == Device::kGpu && !gpu::FatalError().ok();
    if (!job_.stop_on_error && !has_lost_gpu) return;
    error_.Report(absl::StrCat("step ", step), status);
    is_fatal_ = job_.streams();
  }
  is_torn_ = true;
}

bool Stepper::HasUnsavedSteps() const {
  return job_.checkpoint && (progress_.steps > checkpointed_steps_ || saver_.has_trouble());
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
  checkpoint_due_ = SystemClock().Elapsed() + job_.checkpoint->every;
  checkpointed_steps_ = progress_.steps;
}

void Stepper::End() {
  // Steps that the outfeed never reached have results that a restart would not make again.
  is_torn_ |= version_->stream().dequeue != nullptr && !outfeed_->has_done_all();
  outfeed_.reset();
  StepRecorder last_words(context_.run.get());
  if (error_.has_happened() && is_fatal_ && job_.streams()) {
    last_words.Begin();
    if (infeed_) infeed_->Replay(last_words);
    last_words.writer().Fail(FailureKind::kError, "", error_.status().ToString());
    last_words.writer().Finish().IgnoreError();  // The writer reports its own trouble.
  }
  infeed_.reset();
  saver_.Finish().IgnoreError();  // If that one failed, there are unsaved steps.
  if (HasUnsavedSteps() && !is_torn_) {
    BeginCheckpoint();
    error_.Report("at the end", saver_.Finish());
  }

  const absl::Status error = error_.status();
  Log(Severity::kInfo, absl::StrCat("job ", context_.name, ": ended after ", steps_,
                                    " step(s), of which ", failures_, " failed"));
  if (!error.ok()) context_.tally.NoteError(error);
  if (!error.ok() && is_fatal_)
    Log(Severity::kError, absl::StrCat("job ", context_.name, ": ", error.ToString()));
  std::unique_lock lock(mutex_);
  ending_ = {error, !error.ok() && is_fatal_ && !absl::IsCancelled(error), progress_.steps};
  lock.unlock();
  ended_.notify_all();
  on_end_();
}

}  // namespace graphtap
