#include "daemon/jobs/supervisor.h"

#include <malloc.h>
#include <unistd.h>

#include <filesystem>

#include "base/status.h"
#include "daemon/config/reloading.h"
#include "daemon/jobs/unclean_exit.h"
#include "daemon/system/descriptor_cache.h"
#include "program/locations.h"

namespace graphtap {
namespace {

// Threads beyond those that one job may use, for steps that are slow and tasks that wait for the
// disk.
constexpr size_t kSpareThreads = 64;

// Slots in the in-flight table beyond one for each connection and gRPC call, for steps, loads and
// counts.
constexpr size_t kSpareSlots = 4096;

// Uploads get this long at the end, even if requests have used up shutdown_timeout.
constexpr absl::Duration kLeastTimeToUpload = absl::Seconds(3);

// The last segments' summaries get this long at the end.
constexpr absl::Duration kTimeToSummarize = absl::Seconds(2);

RetentionOptions WithHooks(RetentionOptions options, Uploads* uploads) {
  if (uploads != nullptr) uploads->Protect(options);
  options.on_delete = [log = std::make_shared<ThrottledLog>()](const std::string& path,
                                                               absl::string_view reason) {
    log->Write(Severity::kInfo, absl::StrCat("retention: deleted ", path, " for ", reason));
  };
  options.on_error = [log = std::make_shared<ThrottledLog>()](const absl::Status& status) {
    log->Write(Severity::kError, absl::StrCat("retention: ", status.message()));
  };
  return options;
}

}  // namespace

Supervisor::Supervisor(Config config, Options options)
    : config_(std::move(config)),
      options_(std::move(options)),
      files_(MakeDescriptorCache()),
      uploads_(config_.upload ? std::make_unique<Uploads>(config_) : nullptr),
      retention_(config_.logdir, WithHooks(config_.retention.ToOptions(), uploads_.get())),
      summaries_(config_.logdir, &retention_),
      disk_(config_.retention.min_free_bytes),
      scheduler_(kSpareThreads + 2 * static_cast<size_t>(config_.workers), options_.clock),
      stuck_after_(config_.stuck_after) {}

Supervisor::~Supervisor() = default;

Supervisor::Jobs Supervisor::jobs() const {
  const MutexLock lock(mutex_);
  return jobs_;
}

JobServices Supervisor::services() {
  const MutexLock lock(mutex_);
  return {options_.clock,          &scheduler_,          in_flight_.get(), &is_stopping_,
          options_.on_steps_ended, options_.post_to_loop};
}

absl::Status Supervisor::OpenInFlight(const std::string& path) {
  const size_t capacity =
      config_.http.max_connections * (config_.grpc.listens() ? 2 : 1) + kSpareSlots;
  const MutexLock lock(mutex_);
  in_flight_.reset();  // A process may have only one table at a time.
  ASSIGN_OR_RETURN(in_flight_, InFlight::Open(path, capacity, options_.clock, last_exit_));
  return absl::OkStatus();
}

absl::Status Supervisor::ClaimStateDirectory() {
  const std::string path = InFlightPath(config_.state_stem);
  const absl::Status status = OpenInFlight(path);
  if (absl::IsUnavailable(status)) {
    return absl::UnavailableError(
        absl::StrCat("another graphtapd is running with a config of this name: ", status.message(),
                     "; give each its own state_directory"));
  }
  RETURN_IF_ERROR(status);
  if (!services().in_flight->outlives_process())
    Log(Severity::kWarning, "cannot write " + path + ", so a crash will go unexplained");
  if (last_exit_.was_unclean) LogUncleanExit(last_exit_);
  return absl::OkStatus();
}

absl::StatusOr<Deployment> Supervisor::Load(const std::shared_ptr<const JobConfig>& job,
                                            bool must_load) {
  Deployment deployment{std::make_shared<VersionSet>(job)};
  deployment.changes = deployment.versions->Refresh(services());
  if (must_load) RETURN_IF_ERROR(job->Locate(deployment.error()));
  return deployment;
}

absl::StatusOr<std::shared_ptr<Job>> Supervisor::OpenJob(const std::string& name) {
  WriterOptions writer = config_.writer.ToOptions();
  writer.retention = &retention_;
  writer.files = files_.get();
  return Job::Open(name, config_, writer, services());
}

// Loads each job's model, except for the jobs that must back off after a crash.
absl::StatusOr<Supervisor::Deployments> Supervisor::LoadAtStart() {
  Deployments deployments;
  for (const auto& job : config_.jobs) {
    const absl::Duration delay = CrashBackoff::DelayAfter(last_exit_.crash_counts[job->name]);
    if (delay > absl::ZeroDuration() || is_stopping_) {
      deployments[job->name] = {std::make_shared<VersionSet>(job)};
    } else {
      ASSIGN_OR_RETURN(deployments[job->name], Load(job, /*must_load=*/!options_.retries_loads));
    }
  }
  return deployments;
}

absl::Status Supervisor::Start() {
  for (const auto& job : config_.jobs)
    RETURN_IF_ERROR(RunWriter::CheckUnlocked(JoinPath(config_.logdir, job->name)));
  // A daemon that may yet refuse to start loads its models first, so that it leaves no file behind.
  const bool claims_first =
      options_.retries_loads || files_->Stat(InFlightPath(config_.state_stem)).ok();
  RETURN_IF_ERROR(claims_first ? ClaimStateDirectory() : OpenInFlight(""));

  // Until the jobs exist, these entries carry the counts through a load that kills the process.
  std::vector<InFlight::Entry> crash_counts;
  crash_counts.reserve(last_exit_.crash_counts.size());
  for (const auto& [name, count] : last_exit_.crash_counts)
    crash_counts.push_back(services().in_flight->Add(Activity::kCrashCount, name, "", count));
  ASSIGN_OR_RETURN(const Deployments deployments, LoadAtStart());
  if (!claims_first) RETURN_IF_ERROR(ClaimStateDirectory());
  Jobs opened;
  for (const auto& job : config_.jobs) {
    ASSIGN_OR_RETURN(opened[job->name], OpenJob(job->name));
  }
  Log(Severity::kInfo, absl::StrCat("recording ", opened.size(), " job(s) in ", config_.logdir));
  // These start before the jobs, whose workers could take the last threads that the system allows.
  retention_.StartSweeping();
  if (uploads_ != nullptr) uploads_->Start();
  summaries_.Start();
  SampleDisk();
  for (const auto& config : config_.jobs) {
    const std::shared_ptr<Job>& job = opened[config->name];
    job->AccountForLastExit(last_exit_);
    job->RecordChange("start",
                      absl::StrCat("started by graphtapd " GRAPHTAP_VERSION ", pid ", getpid()));
    job->Deploy(deployments.at(config->name), absl::ZeroDuration());
    const MutexLock lock(mutex_);
    jobs_[config->name] = job;
  }
  ForgetLossesOfRemovedJobs(opened);
  has_started_ = true;
  return absl::OkStatus();
}

// No writer will ever record these losses, so only the daemon's log can.
void Supervisor::ForgetLossesOfRemovedJobs(const Jobs& jobs) {
  InFlight& in_flight = *services().in_flight;
  for (const auto& [name, records] : in_flight.ListUnwritten()) {
    if (jobs.contains(name)) continue;
    Log(Severity::kError, absl::StrCat("job ", name, ", which is no longer in the config, lost ",
                                       records.count, " record(s) at the last exit"));
    in_flight.SetUnwritten(name, {});
  }
}

// Loads the models of the jobs in `next` that are new, or differ from those that are running.
absl::StatusOr<Supervisor::Deployments> Supervisor::LoadChangedJobs(const Config& next,
                                                                    const Jobs& running,
                                                                    bool waits_for_new_models) {
  Deployments deployments;
  for (const auto& job : next.jobs) {
    const auto found = running.find(job->name);
    const auto old = found != running.end() ? found->second->versions() : nullptr;
    if (old != nullptr && old->job()->text == job->text) continue;
    if (old == nullptr)
      RETURN_IF_ERROR(RunWriter::CheckUnlocked(JoinPath(config_.logdir, job->name)));
    Deployment& deployment = deployments[job->name];
    ASSIGN_OR_RETURN(deployment, Load(job, /*must_load=*/old != nullptr || !waits_for_new_models));
    if (old != nullptr && old->Latest() != nullptr && deployment.versions->Latest() == nullptr)
      return job->Locate(
          absl::NotFoundError("no version that it wants is in " + job->model_location()));
  }
  return deployments;
}

absl::StatusOr<std::string> Supervisor::Reload(Config next, bool waits_for_new_models) {
  // Everything that can fail comes first.
  RETURN_IF_ERROR(CheckReloadable(config_, next));
  const Jobs running = jobs();
  ASSIGN_OR_RETURN(const Deployments deployments,
                   LoadChangedJobs(next, running, waits_for_new_models));
  Jobs wanted;
  size_t added = 0;
  for (const auto& job : next.jobs) {
    if (running.contains(job->name)) {
      wanted[job->name] = running.at(job->name);
    } else {
      ASSIGN_OR_RETURN(wanted[job->name], OpenJob(job->name));
      ++added;
    }
  }

  config_ = std::move(next);
  for (const auto& [name, deployment] : deployments) {
    if (running.contains(name)) {
      wanted[name]->RecordChange("reload", "a reload changed the job's settings");
    } else {
      wanted[name]->RecordChange("start", "started by a reload");
    }
    wanted[name]->ClearCrashCount();
    wanted[name]->Deploy(deployment, config_.shutdown_timeout);
  }
  {
    const MutexLock lock(mutex_);
    stuck_after_ = config_.stuck_after;
    jobs_ = wanted;
  }
  size_t removed = 0;
  for (const auto& [name, job] : running) {
    if (!wanted.contains(name) || !deployments.contains(name)) {
      job->RecordChange("reload", wanted.contains(name) ? "a reload left the job's settings alone"
                                                        : "a reload removed the job");
    }
    if (wanted.contains(name)) continue;
    job->Close(config_.shutdown_timeout).IgnoreError();  // The job has logged its error.
    ++removed;
  }
  // Whoever reloads expects a new version directory to count too.
  for (const auto& [name, job] : wanted) job->MakePollDue();
  Poll();
  malloc_trim(0);
  return absl::StrCat(added, " job(s) added, ", deployments.size() - added, " changed, ", removed,
                      " removed and ", wanted.size() - deployments.size(), " left alone");
}

bool Supervisor::IsRunning(const Config& config) const { return AreAlike(config_, config); }

absl::Status Supervisor::Restart(const std::string& name) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Find(name));
  ASSIGN_OR_RETURN(const Deployment deployment, Load(job->versions()->job(), /*must_load=*/true));
  job->RecordChange("restart", "restarted by a command");
  job->ClearCrashCount();
  job->SetPaused(false);
  job->Deploy(deployment, config_.shutdown_timeout);
  malloc_trim(0);
  return absl::OkStatus();
}

void Supervisor::Poll() {
  for (const auto& [name, job] : jobs()) job->Poll(config_.shutdown_timeout);
  RecordUploadLosses();
  SampleDisk();
}

void Supervisor::SampleDisk() {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(config_.logdir, error);
  if (!error) disk_.AddSample(options_.clock->Elapsed(), space.available, space.capacity);
}

// Retention deletes segments on a writer's thread, where it cannot write a record of that itself.
void Supervisor::RecordUploadLosses() {
  if (uploads_ == nullptr) return;
  for (const auto& [run, line] : uploads_->TakeLosses()) {
    Log(Severity::kError, "upload: " + line);
    // The run may be that of a job which is no longer in the config. Any job's run will then do.
    const Jobs all = jobs();
    const auto job = all.contains(run) ? all.find(run) : all.begin();
    if (job != all.end()) job->second->Note("not_uploaded", line);
  }
}

absl::Status Supervisor::Close() {
  const bool have_jobs_finished = has_started_ && !is_stopping_;
  BeginStopping();
  RecordUploadLosses();
  absl::Status status;
  for (const auto& [name, job] : jobs()) status.Update(job->Close(config_.shutdown_timeout));
  // A disk that would not take the last records is not given more to write.
  if (has_started_ && status.ok()) summaries_.Finish(kTimeToSummarize);
  if (uploads_ != nullptr && has_started_) {
    absl::Duration deadline;
    {
      const MutexLock lock(mutex_);
      deadline = stopping_since_ + config_.shutdown_timeout;
    }
    uploads_->Finish(std::max(deadline - options_.clock->Elapsed(), kLeastTimeToUpload));
  }
  // Jobs that ran to their end leave a tidy logdir. A signal asks for a quick exit instead.
  if (have_jobs_finished) retention_.Sweep();
  RecordUploadLosses();  // The runs are closed by now, so these go only to the daemon's log.
  return status;
}

absl::StatusOr<std::shared_ptr<Job>> Supervisor::Find(const std::string& name) const {
  const MutexLock lock(mutex_);
  const auto job = jobs_.find(name);
  if (job != jobs_.end()) return job->second;
  return absl::NotFoundError("there is no job '" + name + "'; graphtap status lists them");
}

void Supervisor::BeginStopping() {
  is_stopping_ = true;
  for (const auto& [name, job] : jobs()) job->StopSteps();
  const MutexLock lock(mutex_);
  stopping_since_ = std::min(stopping_since_, options_.clock->Elapsed());
}

void Supervisor::Cancel() {
  for (const auto& [name, job] : jobs()) job->Cancel();
}

void Supervisor::Heartbeat() {
  const MutexLock lock(mutex_);
  if (in_flight_ != nullptr) in_flight_->Heartbeat();
}

void Supervisor::RecordGpuFailure(const absl::Status& error) {
  for (const auto& [name, job] : jobs()) {
    if (job->versions()->job()->model.session.device == Device::kGpu)
      job->Note("gpu_failure", error.message());
  }
  const MutexLock lock(mutex_);
  in_flight_->BlameRunningJob();
}

std::vector<std::shared_ptr<const VersionSet>> Supervisor::ListServed() const {
  std::vector<std::shared_ptr<const VersionSet>> served;
  for (const auto& [name, job] : jobs()) {
    std::shared_ptr<const VersionSet> versions = job->versions();
    if (versions->job()->serving) served.push_back(std::move(versions));
  }
  return served;
}

bool Supervisor::has_every_job_ended() const {
  const auto has_ended = [](const auto& entry) { return entry.second->has_ended(); };
  return has_started_ && std::ranges::all_of(jobs(), has_ended);
}

// One broken model must not take the others out of a load balancer.
bool Supervisor::can_serve() const {
  bool has_serving_job = false;
  for (const auto& [name, job] : jobs()) {
    const std::shared_ptr<const VersionSet> versions = job->versions();
    if (!versions->job()->serving) continue;
    if (versions->Latest() != nullptr && !job->is_paused()) return true;
    has_serving_job = true;
  }
  return !has_serving_job;
}

std::map<std::string, absl::Duration> Supervisor::RunningAges() const {
  if (in_flight_ == nullptr) return {};
  return in_flight_->RunningAges();
}

std::string Supervisor::FindStuckWork() const {
  const MutexLock lock(mutex_);
  for (const auto& [job, age] : RunningAges()) {
    if (age > stuck_after_)
      return absl::StrCat("job ", job, " has been in one load or step for longer than stuck_after");
  }
  return "";
}

void Supervisor::Describe(proto::DaemonStatus& status) const {
  disk_.Describe(status);
  if (uploads_ != nullptr) uploads_->Describe(*status.mutable_upload());
  std::map<std::string, absl::Duration> ages;
  {
    const MutexLock lock(mutex_);
    ages = RunningAges();
  }
  for (const auto& [name, job] : jobs()) {
    proto::JobStatus& entry = *status.add_jobs();
    job->Describe(entry);
    if (ages.contains(name)) entry.set_running_seconds(absl::ToDoubleSeconds(ages.at(name)));
  }
}

}  // namespace graphtap
