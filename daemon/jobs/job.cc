#include "daemon/jobs/job.h"

#include <malloc.h>

#include <cstring>

#include "base/status.h"
#include "daemon/jobs/stepper.h"
#include "daemon/system/log.h"
#include "graphtap/proto/admin.pb.h"
#include "recorder/tap_settings.h"

namespace graphtap {
namespace {

constexpr uint64_t kFailuresThatAreTrouble = 3;
constexpr absl::Duration kProbation = absl::Minutes(10);
constexpr size_t kMaxErrorBytes = 2000;

absl::Duration Now() { return SystemClock().Elapsed(); }

absl::string_view DescribeActivity(Activity activity) {
  switch (activity) {
    case Activity::kLoading:
      return "the model was loading";
    case Activity::kStep:
      return "a step was running";
    case Activity::kRunningRequest:
      return "this request was running";
    default:
      return "this request was waiting";
  }
}

void DescribeDurations(const Latencies& times, proto::Durations& message) {
  if (times.sum == 0) return;
  message.mutable_counts()->Add(times.counts.begin(), times.counts.end());
  message.set_sum(times.sum);
}

void DescribeCounts(const Tally::Counts& counts, const WriterStats& recording,
                    proto::JobStatus& status) {
  status.set_steps(counts.steps);
  status.set_failures(counts.failures);
  status.set_refusals(counts.refusals);
  status.set_bad_rows(counts.bad_rows);
  status.mutable_requests()->insert(counts.requests.begin(), counts.requests.end());
  DescribeDurations(counts.step_times, *status.mutable_step_times());
  DescribeDurations(counts.queue_times, *status.mutable_queue_times());
  DescribeDurations(counts.run_times, *status.mutable_run_times());
  status.set_drops(recording.dropped_records);
  status.set_values(recording.values);
  status.set_prints(recording.prints);
  status.set_asserts(recording.asserts);
  status.set_numerics_failures(recording.numerics_failures);
  status.set_step_errors(recording.errors);
}

}  // namespace

absl::Status Deployment::error() const {
  return versions->Latest() != nullptr || changes.errors.empty() ? absl::OkStatus()
                                                                 : changes.errors[0];
}

Job::Job(const std::string& name, const Config& config, const Services& services)
    : services_(services),
      context_{name, *services.scheduler, *services.in_flight,
               config.writer.durability == Durability::kSynced},
      calls_(&context_, config.workers, config.http.max_body_bytes) {}

Job::~Job() = default;

absl::StatusOr<std::unique_ptr<Job>> Job::Open(const std::string& name, const Config& config,
                                               WriterOptions writer, const Services& services) {
  std::unique_ptr<Job> job(new Job(name, config, services));
  writer.on_health_change = [&context = job->context_,
                             log = std::make_shared<ThrottledLog>()](const absl::Status& health) {
    if (!health.ok()) context.tally.NoteError(health);
    log->Write(health.ok() ? Severity::kInfo : Severity::kError,
               absl::StrCat("job ", context.name, ": recording",
                            health.ok() ? " works again" : ": ", health.message()));
  };
  writer.earlier_loss = services.in_flight->FindUnwritten(name);
  writer.on_unwritten = std::bind_front(&InFlight::SetUnwritten, services.in_flight, name);
  if (writer.earlier_loss.count > 0) {
    Log(Severity::kError, absl::StrCat("job ", name, ": ", writer.earlier_loss.count,
                                       " record(s) were lost when it last ended"));
  }
  ASSIGN_OR_RETURN(job->context_.run, RunWriter::Open(JoinPath(config.logdir, name), writer));
  return job;
}

void Job::Deploy(const Deployment& deployment, absl::Duration patience) {
  EndSteps(patience);
  fatal_error_ = absl::OkStatus();
  context_.tally.ForgiveFailures();
  Report(deployment.changes);
  const JobConfig& config = *deployment.versions->job();
  // The steps that have just ended may have left their first checkpoint.
  if (config.checkpoint && stepper_ != nullptr && deployment.versions->Latest() != nullptr)
    Report(deployment.versions->FollowCheckpoint(*services_.in_flight, services_.is_stopping));
  if (!config.every && !config.serving)
    Log(Severity::kWarning,
        "job " + config.name + ": has no `every` and does not serve, so it will never run");
  if (Now() < held_until_) {
    Log(Severity::kError,
        absl::StrCat("job ", config.name, ": backing off, as it took the daemon down ", strikes_,
                     " times"));
  } else if (deployment.versions->states().empty()) {
    Log(Severity::kWarning,
        "job " + config.name + ": waiting for a version directory in " + config.model.path);
  }
  taps_.SetConfigured(config.model.taps);
  RefreshTaps(*deployment.versions);
  Install(deployment.versions, MakeStepper(*deployment.versions, 0));
}

void Job::Poll(absl::Duration patience) {
  if (strikes_ > 0 && Now() > held_until_ + kProbation) Pardon();
  RefreshTaps(*versions_);
  if (Now() < held_until_ || !versions_->needs_refreshing() || *services_.is_stopping) return;
  const VersionSet::Changes changes =
      versions_->Refresh(*services_.in_flight, services_.is_stopping);
  Report(changes);
  RefreshTaps(*versions_);
  // Steps that have ended stay so. Those that go on move to the new version.
  const bool has_moved = stepper_ == nullptr ? start_error_.ok()
                                             : stepper_->version() != versions_->Latest() &&
                                                   !stepper_->AwaitEnd(absl::ZeroDuration());
  if (versions_->job()->every && versions_->Latest() != nullptr && has_moved) {
    const int64_t steps_done = EndSteps(patience);
    Install(versions_, MakeStepper(*versions_, steps_done));
  }
  if (!changes.news.empty()) malloc_trim(0);
}

void Job::RefreshTaps(const VersionSet& versions) {
  for (const std::string& pattern : taps_.Expire())
    Log(Severity::kInfo, "job " + context_.name + ": the tap of " + pattern + " has expired");
  if (const absl::Status status = taps_.Apply(versions); !status.ok())
    context_.LogError("cannot tap: " + status.ToString());
}

absl::StatusOr<std::string> Job::ChangeTaps(const proto::AdminRequest& request) {
  const proto::TapOrder& order = request.tap();
  if (request.command() == proto::AdminRequest::UNTAP)
    return taps_.Remove(order.tensor(), *versions_);
  Tap tap{.tensor = order.tensor(),
          .as = static_cast<Tap::As>(order.form()),
          .every = order.every(),
          .max_bytes = order.max_bytes()};
  if (order.range_size() == 2) tap.range = {order.range(0), order.range(1)};
  RETURN_IF_ERROR(CheckTap(tap));
  return taps_.Add(tap, absl::Seconds(order.seconds()), *versions_);
}

void Job::Report(const VersionSet::Changes& changes) {
  for (const std::string& line : changes.news)
    Log(Severity::kInfo, "job " + context_.name + ": " + line);
  for (const std::string& line : changes.warnings)
    Log(Severity::kWarning, "job " + context_.name + ": " + line);
  for (const absl::Status& error : changes.errors) {
    context_.tally.NoteError(error);
    context_.LogError("cannot load, and will try again: " + error.ToString());
  }
  if (changes.heard.is_empty()) return;
  StepRecorder recorder(context_.run.get());
  recorder.Begin();
  changes.heard.Replay(recorder);
}

// Returns how many there have been.
int64_t Job::EndSteps(absl::Duration patience) {
  if (stepper_ == nullptr) return 0;
  stepper_->Stop();
  std::optional<Stepper::Ending> ending = stepper_->AwaitEnd(patience);
  if (!ending) stepper_->Cancel();
  while (!ending) ending = stepper_->AwaitEnd(absl::Hours(1));
  if (ending->is_fatal) fatal_error_ = ending->error;
  return ending->steps;
}

// Null if there are no steps to take, or `start_error_` says why they cannot be.
std::shared_ptr<Stepper> Job::MakeStepper(const VersionSet& versions, int64_t steps_done) {
  const std::shared_ptr<Version> version = versions.Latest();
  const JobConfig& config = *versions.job();
  absl::StatusOr<JobProgress> progress = JobProgress{.steps = steps_done};
  if (version != nullptr && config.checkpoint)
    progress = RestoreCheckpoint(*config.checkpoint, version->origin(), version->model().session());
  {
    const std::lock_guard lock(mutex_);
    start_error_ = progress.status();
  }
  if (!progress.ok()) {
    fatal_error_ = progress.status();
    context_.tally.NoteError(progress.status());
    context_.LogError(progress.status().ToString());
  }
  if (version == nullptr || !config.every || !progress.ok()) return nullptr;
  const bool is_resumed = config.checkpoint && progress->steps > 0;
  Log(Severity::kInfo,
      absl::StrCat("job ", config.name, ": starts at step ", context_.run->next_step(),
                   is_resumed
                       ? absl::StrCat(", from its checkpoint after ", progress->steps, " step(s)")
                       : ""));
  return std::make_shared<Stepper>(version, *std::move(progress), &context_, services_.on_end);
}

void Job::Install(std::shared_ptr<VersionSet> versions, std::shared_ptr<Stepper> stepper) {
  const std::lock_guard lock(mutex_);
  // The old ones are freed after the lock is.
  versions_.swap(versions);
  stepper_.swap(stepper);
  if (stepper_ == nullptr) return;
  if (*services_.is_stopping) stepper_->Stop();
  stepper_->SetPaused(is_paused_);
}

absl::Status Job::Close(absl::Duration patience) {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  const absl::Duration deadline = Now() + patience;
  EndSteps(patience);
  if (!calls_.AwaitIdle(deadline - Now())) calls_.Cancel();
  while (!calls_.AwaitIdle(absl::Hours(1))) continue;

  const absl::Status closed = context_.run->Close();
  if (const WriterStats stats = context_.run->stats();
      stats.lapses > 0 || stats.dropped_records > 0) {
    Log(Severity::kWarning, absl::StrCat("job ", context_.name, ": ", stats.lapses,
                                         " step(s) could not wait for the disk, and ",
                                         stats.dropped_records, " record(s) were dropped"));
  }
  if (!closed.ok()) Log(Severity::kError, "job " + context_.name + ": " + closed.ToString());
  return Within("job " + context_.name, fatal_error_.ok() ? closed : fatal_error_);
}

void Job::RecordUncleanExit(const UncleanExit& exit) {
  const char* const signal = sigabbrev_np(exit.signal);
  const std::string death = signal != nullptr ? absl::StrCat("the daemon died of SIG", signal)
                                              : "the daemon was killed, or lost power,";
  for (const UncleanExit::Entry& entry : exit.in_flight) {
    if (entry.job != context_.name) continue;
    const std::string text =
        absl::StrCat(death, exit.is_exact ? " while " : " while or just after ",
                     DescribeActivity(entry.activity));
    context_.run
        ->Note("unclean_exit", entry.request_id.empty() ? text : entry.request_id + ": " + text,
               entry.request_id)
        .IgnoreError();
  }
  context_.run->Flush().IgnoreError();  // The writer reports its own trouble.
}

void Job::Suspect(int strikes, absl::Duration delay) {
  suspicion_ = context_.in_flight.Add(Activity::kSuspected, context_.name, "", strikes);
  const std::lock_guard lock(mutex_);
  strikes_ = strikes;
  held_until_ = Now() + delay;
}

void Job::Pardon() {
  suspicion_ = {};
  const std::lock_guard lock(mutex_);
  strikes_ = 0;
  held_until_ = -absl::InfiniteDuration();
}

void Job::Submit(std::unique_ptr<Call> call, const Route& route) {
  // Held throughout, so that Close() finds every call that got past it.
  const std::lock_guard lock(mutex_);
  if (is_closed_ || !versions_->job()->serving)
    return call->responder->Respond(ErrorReply(ServableNotFound(route.model, route.version)));
  call->job = versions_->job();
  call->arrived_at = Now();
  call->mark = context_.in_flight.Add(Activity::kWaitingRequest, context_.name, call->id);
  absl::StatusOr<std::shared_ptr<Version>> version = versions_->Find(route);
  if (is_paused_) version = absl::UnavailableError("The model is paused.");
  if (call->arrived_at < held_until_)
    version = absl::UnavailableError("The model is backing off after a crash.");
  if (!version.ok()) return calls_.Refuse(std::move(call), version.status());
  call->version = *std::move(version);
  calls_.Submit(std::move(call));
}

void Job::Note(absl::string_view tag, absl::string_view text) {
  context_.run->Note(tag, text).IgnoreError();  // The writer counts and reports its drops.
}

void Job::SetPaused(bool is_paused) {
  const std::lock_guard lock(mutex_);
  is_paused_ = is_paused;
  if (stepper_ != nullptr) stepper_->SetPaused(is_paused);
}

void Job::StopSteps() {
  const std::lock_guard lock(mutex_);
  if (stepper_ != nullptr) stepper_->Stop();
}

void Job::Cancel() {
  const std::lock_guard lock(mutex_);
  if (stepper_ != nullptr) stepper_->Cancel();
  calls_.Cancel();
}

bool Job::has_ended() const {
  const std::lock_guard lock(mutex_);
  return stepper_ != nullptr ? stepper_->AwaitEnd(absl::ZeroDuration()).has_value()
                             : !start_error_.ok();
}

bool Job::is_paused() const {
  const std::lock_guard lock(mutex_);
  return is_paused_;
}

std::shared_ptr<const VersionSet> Job::versions() const {
  const std::lock_guard lock(mutex_);
  return versions_;
}

std::pair<absl::string_view, std::string> Job::StateAndTrouble() const {
  const std::lock_guard lock(mutex_);
  if (Now() < held_until_) {
    return {"backoff",
            absl::StrCat("it took the daemon down ", strikes_, " times, and starts again in ",
                         absl::FormatDuration(absl::Ceil(held_until_ - Now(), absl::Seconds(1))))};
  }
  if (versions_->Latest() == nullptr) {
    const std::map<int64_t, VersionState> states = versions_->states();
    if (states.empty()) return {"waiting", "its model has no version yet"};
    if (states.rbegin()->second.error.ok()) return {"loading", "its model is still loading"};
    return {"backoff", "its model does not load"};
  }
  const std::optional<Stepper::Ending> ending =
      stepper_ != nullptr ? stepper_->AwaitEnd(absl::ZeroDuration()) : std::nullopt;
  if (!start_error_.ok() || (ending && !ending->error.ok()))
    return {"failed", "an error has stopped it"};
  const bool is_owed = stepper_ != nullptr && stepper_->is_checkpoint_owed();
  const std::string trouble = is_owed ? "it cannot write its checkpoint" : "";
  if (is_paused_) return {"paused", trouble};
  if (ending) return {"finished", ""};
  return {stepper_ != nullptr || versions_->job()->serving ? "running" : "idle", trouble};
}

void Job::Describe(proto::JobStatus& status) const {
  const Tally::Counts counts = context_.tally.counts();
  const WriterStats recording = context_.run->stats();
  auto [state, trouble] = StateAndTrouble();
  if (trouble.empty() && !recording.health.ok()) trouble = "it cannot write its records";
  if (trouble.empty() && counts.failures_in_a_row >= kFailuresThatAreTrouble)
    trouble = absl::StrCat("its last ", counts.failures_in_a_row, " steps failed");
  const std::map<int64_t, VersionState> states = versions()->states();
  if (trouble.empty() && !states.empty() && !states.rbegin()->second.error.ok())
    trouble = absl::StrCat("its newest version, ", states.rbegin()->first, ", does not load");
  status.set_name(context_.name);
  status.set_state(std::string(state));
  status.set_trouble(trouble);
  for (const std::string& tap : taps_.Describe()) status.add_taps(tap);
  status.set_queued(calls_.queued());
  status.set_next_step(context_.run->next_step());
  DescribeCounts(counts, recording, status);
  if (!counts.last_error.ok())
    status.set_last_error(counts.last_error.ToString().substr(0, kMaxErrorBytes));
  if (counts.last_success)
    status.set_last_success_seconds(absl::ToDoubleSeconds(Now() - *counts.last_success));
  for (const auto& [number, version] : states) {
    if (version.phase == VersionState::Phase::kAvailable) status.add_versions(number);
  }
}

}  // namespace graphtap
