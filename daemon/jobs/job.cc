#include "daemon/jobs/job.h"

#include <malloc.h>

#include "base/status.h"
#include "daemon/jobs/job_run.h"
#include "daemon/jobs/job_status.h"
#include "daemon/jobs/unclean_exit.h"
#include "daemon/stepping/stepper.h"
#include "proto/request_context.h"

namespace graphtap {

absl::Status Deployment::error() const {
  if (versions->Latest() != nullptr || changes.errors.empty()) return absl::OkStatus();
  return changes.errors[0];
}

Job::Job(const std::string& name, const Config& config, JobServices services)
    : context_{name, std::move(services), config.writer.durability == Durability::kSynced},
      taps_(context_.services.clock),
      requests_(&context_, config.workers) {}

Job::~Job() = default;

absl::StatusOr<std::unique_ptr<Job>> Job::Open(const std::string& name, const Config& config,
                                               WriterOptions writer, JobServices services) {
  std::unique_ptr<Job> job(new Job(name, config, std::move(services)));
  RETURN_IF_ERROR(OpenJobRun(JoinPath(config.logdir, name), std::move(writer), job->context_));
  return job;
}

void Job::Deploy(const Deployment& deployment, absl::Duration grace_period) {
  EndSteps(grace_period);
  SaveRollback();
  // It may have been rolled back while the new deployment was loading.
  if (Canary* const canary = deployment.versions->canary())
    canary->LoadRollback(deployment.versions->job()->rollback_file);
  fatal_error_ = absl::OkStatus();
  context_.tally.ResetHealth();
  Report(deployment.changes);
  VersionSet& versions = *deployment.versions;
  // The steps that have just ended may have left their first checkpoint.
  if (versions.job()->checkpoint && deployed().stepper != nullptr && versions.Latest() != nullptr)
    Report(versions.FollowCheckpoint(context_.services));
  WarnIfIdle(versions);
  taps_.SetConfigured(versions.job()->model.taps);
  RefreshTaps(versions);
  Start(deployment.versions, /*steps_done=*/0);
  profiles_.Update(versions.All());
  if (!IsBackingOff() && !*context_.services.is_stopping) shadows_.Poll();
  if (versions.canary() != nullptr && versions.canary()->is_rolled_back())
    context_.Log(Severity::kWarning,
                 "the canary was rolled back earlier, and answers only if no other version loads");
}

void Job::SaveRollback() {
  const std::shared_ptr<VersionSet> versions = deployed().versions;
  if (versions == nullptr || versions->canary() == nullptr) return;
  if (const absl::Status status = versions->canary()->SaveRollback(versions->job()->rollback_file);
      !status.ok())
    context_.LogError("cannot keep the rollback for the next start: " + status.ToString());
}

void Job::WarnIfIdle(const VersionSet& versions) const {
  const JobConfig& config = *versions.job();
  if (!config.every && !config.serving)
    context_.Log(Severity::kWarning, "has no `every` and does not serve, so it will never run");
  const MutexLock lock(mutex_);
  if (backoff_.is_waiting(context_.Now())) {
    context_.Log(Severity::kError, absl::StrCat("backing off, as it took the daemon down ",
                                                backoff_.crash_count(), " times"));
  } else if (versions.states().empty()) {
    context_.Log(Severity::kWarning,
                 "waiting for a version directory in " + config.model_location());
  }
}

void Job::MakePollDue() { deployed().versions->MakeRefreshDue(); }

void Job::Poll(absl::Duration grace_period) {
  {
    const MutexLock lock(mutex_);
    backoff_.ClearIfStable(context_.Now());
  }
  const std::shared_ptr<VersionSet> versions = deployed().versions;
  RefreshTaps(*versions);
  profiles_.Update(versions->All());
  SaveRollback();
  if (IsBackingOff() || *context_.services.is_stopping) return;
  shadows_.Poll();
  if (!versions->IsRefreshDue(context_.Now())) return;
  const VersionSet::Changes changes = versions->Refresh(context_.services);
  Report(changes);
  RefreshTaps(*versions);
  if (NeedsNewStepper()) {
    const int64_t steps_done = EndSteps(grace_period);
    Start(versions, steps_done);
  }
  if (changes.versions.empty()) return;
  profiles_.Update(versions->All());  // It lets go of the versions that were unloaded.
  malloc_trim(0);
}

// Steps start once there is a version, and move to a newer one. Steps that have ended stay ended.
bool Job::NeedsNewStepper() const {
  const Deployed now = deployed();
  const std::shared_ptr<Version> latest = now.versions->Latest();
  if (!now.versions->job()->every || latest == nullptr) return false;
  if (now.stepper == nullptr) return !now.has_start_failed;
  return now.stepper->version() != latest && !now.stepper->ending();
}

void Job::RefreshTaps(const VersionSet& versions) {
  for (const std::string& pattern : taps_.Expire()) {
    const std::string line = "the tap of " + pattern + " has expired";
    context_.Log(Severity::kInfo, line);
    RecordChange("untap", line);
  }
  if (const absl::Status status = taps_.Apply(versions); !status.ok())
    context_.LogError("cannot tap: " + status.ToString());
}

absl::StatusOr<std::string> Job::AddTap(const Tap& tap, absl::Duration lifetime) {
  ASSIGN_OR_RETURN(std::string done, taps_.Add(tap, lifetime, *versions()));
  RecordChange("tap", done.substr(0, done.find('\n')));
  return done;
}

absl::StatusOr<std::string> Job::RemoveTaps(const std::string& pattern) {
  ASSIGN_OR_RETURN(std::string done, taps_.Remove(pattern, *versions()));
  RecordChange("untap", absl::StrCat(done, " for ", pattern));
  return done;
}

// Logs what a refresh did, and records that and what the init nodes of its loads said.
void Job::Report(const VersionSet::Changes& changes) {
  for (const std::string& line : changes.notices) context_.Log(Severity::kInfo, line);
  for (const std::string& line : changes.warnings) context_.Log(Severity::kWarning, line);
  for (const absl::Status& error : changes.errors) {
    context_.tally.SetLastError(error);
    context_.LogError(absl::StrCat("cannot load, and will try again",
                                   VersionSet::NeedsOtherFiles(error) ? " if its files change" : "",
                                   ": ", error.ToString()));
    if (error != std::exchange(last_load_error_, error))
      RecordChange("load_failed", error.ToString());
  }
  for (const auto& [is_load, text] : changes.versions) {
    RecordChange(is_load ? "load" : "unload", text);
    if (is_load) last_load_error_ = absl::OkStatus();
  }
  if (changes.init_events.is_empty()) return;
  StepRecorder recorder(context_.run.get());
  recorder.Begin();
  changes.init_events.Replay(recorder);
}

// Stops the job's own steps, and returns how many it has run.
int64_t Job::EndSteps(absl::Duration grace_period) {
  const std::shared_ptr<Stepper> stepper = deployed().stepper;
  if (stepper == nullptr) return 0;
  stepper->Stop();
  if (!stepper->AwaitEnd(grace_period)) stepper->Cancel();
  const Stepper::Ending ending = *stepper->AwaitEnd(absl::InfiniteDuration());
  if (ending.is_fatal) fatal_error_ = ending.error;
  return ending.steps;
}

// Restores the checkpoint, sends requests to `versions`, and starts the job's own steps.
void Job::Start(const std::shared_ptr<VersionSet>& versions, int64_t steps_done) {
  const std::shared_ptr<Version> version = versions->Latest();
  const JobConfig& config = *versions->job();
  absl::StatusOr<JobProgress> progress = JobProgress{.steps = steps_done};
  if (version != nullptr && config.checkpoint)
    progress = RestoreCheckpoint(*config.checkpoint, version->origin(), version->model().session());
  Deployed next{.versions = versions,
                .shadow = shadows_.Use(versions->job(), &context_),
                .has_start_failed = !progress.ok()};
  if (!progress.ok()) {
    fatal_error_ = progress.status();
    context_.tally.SetLastError(fatal_error_);
    context_.LogError(fatal_error_.ToString());
  } else if (version != nullptr && config.every) {
    std::string line = absl::StrCat("starts at step ", context_.run->next_step());
    if (config.checkpoint && progress->steps > 0)
      absl::StrAppend(&line, ", from its checkpoint after ", progress->steps, " step(s)");
    context_.Log(Severity::kInfo, line);
    next.stepper = std::make_shared<Stepper>(version, *std::move(progress), &context_);
  }

  const MutexLock lock(mutex_);
  std::swap(deployed_, next);  // The old model is then freed without the mutex held.
  if (deployed_.stepper == nullptr) return;
  if (*context_.services.is_stopping) deployed_.stepper->Stop();
  deployed_.stepper->SetPaused(is_paused_);
}

absl::Status Job::Close(absl::Duration grace_period) {
  {
    const MutexLock lock(mutex_);
    is_closed_ = true;
  }
  const absl::Duration deadline = context_.Now() + grace_period;
  EndSteps(grace_period);
  if (!requests_.AwaitIdle(deadline - context_.Now())) requests_.Cancel();
  requests_.AwaitIdle(absl::InfiniteDuration());
  shadows_.StopAll();
  profiles_.Update({});
  SaveRollback();
  RecordChange("stop", fatal_error_.ok() ? "stopped" : "stopped, after " + fatal_error_.ToString());
  const absl::Status closed = CloseJobRun(context_);
  return Within("job " + context_.name, fatal_error_.ok() ? closed : fatal_error_);
}

void Job::AccountForLastExit(const LastExit& exit) {
  if (exit.was_unclean) RecordUncleanExit(exit, context_);
  const auto crashes = exit.crash_counts.find(context_.name);
  if (crashes == exit.crash_counts.end() || crashes->second <= 0) return;
  const MutexLock lock(mutex_);
  backoff_.Start(context_, crashes->second);
}

void Job::ClearCrashCount() {
  const MutexLock lock(mutex_);
  backoff_.Clear();
}

void Job::Submit(std::unique_ptr<Request> request, const VersionChoice& choice) {
  // The mutex is held throughout, so that Close() waits for every request that got past this check.
  const MutexLock lock(mutex_);
  const VersionSet& versions = *deployed_.versions;
  if (is_closed_ || !versions.job()->serving)
    return request->exchange->Finish(ServableNotFound(context_.name, choice.number), request->id);
  request->job = versions.job();
  request->arrived_at = context_.Now();
  request->context =
      EncodeRequestContext(request->header_lines, request->job->serving->recorded_headers);
  request->in_flight =
      context_.services.in_flight->Add(Activity::kWaitingRequest, context_.name, request->id);
  absl::StatusOr<std::shared_ptr<Version>> version = versions.Find(choice);
  if (is_paused_) version = absl::UnavailableError("The model is paused.");
  if (backoff_.is_waiting(request->arrived_at))
    version = absl::UnavailableError("The model is backing off after a crash.");
  if (!version.ok()) return requests_.Refuse(std::move(request), version.status());
  request->version = *std::move(version);
  if (versions.canary() != nullptr && !choice.number && !choice.label)
    request->with_canary = deployed_.versions;
  if (deployed_.shadow != nullptr && deployed_.shadow->WantsNext())
    request->shadow = deployed_.shadow;
  requests_.Submit(std::move(request));
}

void Job::Note(absl::string_view tag, absl::string_view text) {
  context_.run->Note(tag, text).IgnoreError();  // The writer counts and reports its drops.
}

void Job::RecordChange(absl::string_view tag, absl::string_view text) {
  context_.run->Change(tag, text).IgnoreError();  // The writer counts and reports its drops.
}

void Job::SetPaused(bool is_paused) {
  if (is_paused != this->is_paused())
    RecordChange(is_paused ? "pause" : "resume", is_paused ? "paused" : "resumed");
  const MutexLock lock(mutex_);
  is_paused_ = is_paused;
  if (deployed_.stepper != nullptr) deployed_.stepper->SetPaused(is_paused);
}

void Job::StopSteps() {
  const MutexLock lock(mutex_);
  if (deployed_.stepper != nullptr) deployed_.stepper->Stop();
}

void Job::Cancel() {
  const MutexLock lock(mutex_);
  if (deployed_.stepper != nullptr) deployed_.stepper->Cancel();
  requests_.Cancel();
}

bool Job::has_ended() const {
  const MutexLock lock(mutex_);
  if (deployed_.stepper == nullptr) return deployed_.has_start_failed;
  return deployed_.stepper->ending().has_value();
}

bool Job::is_paused() const {
  const MutexLock lock(mutex_);
  return is_paused_;
}

bool Job::IsBackingOff() const {
  const MutexLock lock(mutex_);
  return backoff_.is_waiting(context_.Now());
}

Job::Deployed Job::deployed() const {
  const MutexLock lock(mutex_);
  return deployed_;
}

std::shared_ptr<const VersionSet> Job::versions() const {
  const MutexLock lock(mutex_);
  return deployed_.versions;
}

void Job::Describe(proto::JobStatus& status) const {
  JobSnapshot snapshot{.queued_requests = requests_.queued(), .taps = taps_.Describe()};
  {
    const MutexLock lock(mutex_);
    snapshot.versions = deployed_.versions;
    snapshot.crash_count = backoff_.crash_count();
    snapshot.backoff_left = backoff_.wait_until() - context_.Now();
    snapshot.is_paused = is_paused_;
    snapshot.has_start_failed = deployed_.has_start_failed;
    if (const std::shared_ptr<Stepper>& stepper = deployed_.stepper) {
      snapshot.has_stepper = true;
      snapshot.is_checkpoint_failing = stepper->is_checkpoint_failing();
      snapshot.ending = stepper->ending();
    }
  }
  DescribeJob(snapshot, context_, status);
}

}  // namespace graphtap
