#include "daemon/jobs/supervisor.h"

#include <malloc.h>

#include <ranges>
#include <set>

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/text.h"
#include "daemon/system/frugal_files.h"
#include "daemon/system/log.h"
#include "graphtap/proto/admin.pb.h"
#include "program/locations.h"

namespace graphtap {
namespace {

// Beyond those that one job may use: for steps that are slow, and lanes that wait for the disk.
constexpr size_t kSpareThreads = 64;
constexpr size_t kSpareMarks = 4096;  // For steps, loads, suspects and unwritten records.

// Uploads get this long at the end, even if requests have used up shutdown_timeout.
constexpr absl::Duration kLeastTimeToUpload = absl::Seconds(3);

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

absl::Status Blame(const JobConfig& job, const absl::Status& error) {
  return Within(job.where + ": job '" + job.name + "'", error);
}

// One crash may be chance.
absl::Duration BackoffAfter(int strikes) {
  if (strikes < 2) return absl::ZeroDuration();
  return std::min(absl::Seconds(30) * (1 << std::min(strikes - 2, 10)), absl::Hours(1));
}

void LogUncleanExit(const UncleanExit& exit) {
  std::set<std::string> jobs;
  size_t requests = 0;
  for (const UncleanExit::Entry& entry : exit.in_flight) {
    jobs.insert(entry.job);
    if (!entry.request_id.empty()) ++requests;
  }
  Log(Severity::kWarning,
      absl::StrCat("the last exit was unclean, with ", jobs.size(), " job(s) and ", requests,
                   " request(s) in flight", jobs.empty() ? "" : ": ", absl::StrJoin(jobs, ", ")));
}

}  // namespace

absl::Status CheckJobs(const Config& config) {
  UncleanExit none;
  ASSIGN_OR_RETURN(const std::unique_ptr<InFlight> in_flight, InFlight::Open("", 1, none));
  for (const auto& job : config.jobs) {
    // The holder may be the daemon that this config is about to replace.
    absl::Status status = RunWriter::CheckUnlocked(JoinPath(config.logdir, job->name));
    if (!status.ok() && !absl::IsUnavailable(status)) return status;
    VersionSet versions(job);
    const VersionSet::Changes changes = versions.Refresh(*in_flight, nullptr);
    if (!changes.errors.empty()) return Blame(*job, changes.errors[0]);
    for (const std::string& line : changes.warnings)
      Log(Severity::kWarning, "job " + job->name + ": " + line);
    if (versions.Latest() == nullptr)
      Log(Severity::kWarning,
          "job " + job->name + ": there is no version directory in " + job->model.path);
  }
  return absl::OkStatus();
}

Supervisor::Supervisor(Config config, bool retries_loads, std::function<void()> on_end)
    : config_(std::move(config)),
      retries_loads_(retries_loads),
      on_end_(std::move(on_end)),
      files_(MakeFrugalFiles()),
      uploads_(config_.upload ? std::make_unique<Uploads>(config_.logdir, *config_.upload)
                              : nullptr),
      retention_(config_.logdir, WithHooks(config_.retention, uploads_.get())),
      scheduler_(kSpareThreads + 2 * static_cast<size_t>(config_.workers)),
      stuck_after_(config_.stuck_after) {}

Supervisor::~Supervisor() = default;

absl::Status Supervisor::OpenInFlight(const std::string& path) {
  const std::lock_guard lock(mutex_);
  in_flight_.reset();
  ASSIGN_OR_RETURN(in_flight_,
                   InFlight::Open(path, config_.http.max_connections + kSpareMarks, last_exit_));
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
  if (!in_flight_->lasts())
    Log(Severity::kWarning, "cannot write " + path + ", so a crash will go unexplained");
  if (last_exit_.happened) LogUncleanExit(last_exit_);
  return absl::OkStatus();
}

absl::StatusOr<Deployment> Supervisor::Load(const std::shared_ptr<const JobConfig>& job,
                                            bool must_load) {
  Deployment deployment{std::make_shared<VersionSet>(job)};
  deployment.changes = deployment.versions->Refresh(*in_flight_, &is_stopping_);
  if (must_load) RETURN_IF_ERROR(Blame(*job, deployment.error()));
  return deployment;
}

absl::StatusOr<std::shared_ptr<Job>> Supervisor::OpenJob(const std::string& name) {
  WriterOptions writer = config_.writer;
  writer.retention = &retention_;
  writer.files = files_.get();
  return Job::Open(name, config_, writer, {&scheduler_, in_flight_.get(), &is_stopping_, on_end_});
}

absl::Status Supervisor::Start() {
  for (const auto& job : config_.jobs)
    RETURN_IF_ERROR(RunWriter::CheckUnlocked(JoinPath(config_.logdir, job->name)));
  // A daemon that may yet refuse to start leaves no trace of a first try.
  const bool claims_first = retries_loads_ || files_->Stat(InFlightPath(config_.state_stem)).ok();
  RETURN_IF_ERROR(claims_first ? ClaimStateDirectory() : OpenInFlight(""));

  // Until the jobs exist, these carry the count through a load that kills the process.
  std::vector<InFlight::Mark> suspects;
  suspects.reserve(last_exit_.strikes.size());
  for (const auto& [name, strikes] : last_exit_.strikes)
    suspects.push_back(in_flight_->Add(Activity::kSuspected, name, "", strikes));
  std::vector<Deployment> deployments;
  for (const auto& job : config_.jobs) {
    const bool is_held = BackoffAfter(last_exit_.strikes[job->name]) > absl::ZeroDuration();
    ASSIGN_OR_RETURN(deployments.emplace_back(), is_held || is_stopping_
                                                     ? Deployment{std::make_shared<VersionSet>(job)}
                                                     : Load(job, !retries_loads_));
  }
  if (!claims_first) RETURN_IF_ERROR(ClaimStateDirectory());
  Jobs opened;
  for (const auto& job : config_.jobs) {
    ASSIGN_OR_RETURN(opened[job->name], OpenJob(job->name));
  }
  Log(Severity::kInfo, absl::StrCat("recording ", opened.size(), " job(s) in ", config_.logdir));
  // Before the jobs, whose workers would take the last threads that the system allows.
  retention_.StartSweeping();
  if (uploads_ != nullptr) uploads_->Start();
  for (Deployment& deployment : deployments) {
    const std::string name = deployment.versions->job()->name;
    Job& job = *opened[name];
    if (last_exit_.happened) job.RecordUncleanExit(last_exit_);
    if (const int strikes = last_exit_.strikes[name]; strikes > 0)
      job.Suspect(strikes, BackoffAfter(strikes));
    job.Deploy(deployment, absl::ZeroDuration());
    const std::lock_guard lock(mutex_);
    jobs_[name] = opened[name];
  }
  // No writer will take these over.
  for (const auto& [name, records] : in_flight_->ListUnwritten()) {
    if (opened.contains(name)) continue;
    Log(Severity::kError, absl::StrCat("job ", name, ", which is no longer in the config, lost ",
                                       records.count, " record(s) at the last exit"));
    in_flight_->SetUnwritten(name, {});
  }
  has_started_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::string> Supervisor::Reload(Config next) {
  RETURN_IF_ERROR(CheckReloadable(config_, next));
  // All that can fail comes first.
  std::map<std::string, Deployment> deployments;
  Jobs kept;
  for (const auto& job : next.jobs) {
    const auto old = jobs_.find(job->name);
    if (old != jobs_.end()) kept.insert(*old);
    if (old != jobs_.end() && old->second->versions()->job()->text == job->text) continue;
    if (old == jobs_.end())
      RETURN_IF_ERROR(RunWriter::CheckUnlocked(JoinPath(config_.logdir, job->name)));
    ASSIGN_OR_RETURN(deployments[job->name], Load(job, /*must_load=*/true));
    if (old != jobs_.end() && deployments[job->name].versions->Latest() == nullptr &&
        old->second->versions()->Latest() != nullptr)
      return Blame(*job, absl::NotFoundError("no version that it wants is in " + job->model.path));
  }
  const size_t old_count = kept.size();
  for (const auto& job : next.jobs) {
    if (kept.contains(job->name)) continue;
    ASSIGN_OR_RETURN(kept[job->name], OpenJob(job->name));
  }
  const size_t added = kept.size() - old_count;
  std::string summary = absl::StrCat(added, " job(s) added, ", deployments.size() - added,
                                     " changed, ", jobs_.size() - old_count, " removed and ",
                                     kept.size() - deployments.size(), " left alone");

  config_ = std::move(next);
  for (auto& [name, deployment] : deployments) {
    kept[name]->Pardon();
    kept[name]->Deploy(deployment, config_.shutdown_timeout);
  }
  std::unique_lock lock(mutex_);
  stuck_after_ = config_.stuck_after;
  const Jobs old = std::exchange(jobs_, kept);
  lock.unlock();
  for (const auto& [name, job] : old) {
    if (!kept.contains(name))
      job->Close(config_.shutdown_timeout).IgnoreError();  // It has logged why.
  }
  Poll();  // Whoever reloads expects a new version directory to count too.
  malloc_trim(0);
  return summary;
}

absl::Status Supervisor::Restart(const std::string& name) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, Find(name));
  ASSIGN_OR_RETURN(Deployment deployment, Load(job->versions()->job(), /*must_load=*/true));
  job->Pardon();
  job->SetPaused(false);
  job->Deploy(deployment, config_.shutdown_timeout);
  malloc_trim(0);
  return absl::OkStatus();
}

void Supervisor::Poll() {
  for (const auto& [name, job] : jobs_) job->Poll(config_.shutdown_timeout);
  RecordUploadLosses();
}

// Retention deletes on a writer's thread, where it cannot write itself.
void Supervisor::RecordUploadLosses() {
  if (uploads_ == nullptr) return;
  for (const auto& [run, line] : uploads_->TakeLosses()) {
    Log(Severity::kError, "upload: " + line);
    // The run may be that of a job which is no longer in the config.
    const auto job = jobs_.contains(run) ? jobs_.find(run) : jobs_.begin();
    if (job != jobs_.end()) job->second->Note("not_uploaded", line);
  }
}

absl::Status Supervisor::Close() {
  const bool has_run_its_course = has_started_ && !is_stopping_;
  BeginStopping();
  RecordUploadLosses();
  absl::Status status;
  for (const auto& [name, job] : jobs_) status.Update(job->Close(config_.shutdown_timeout));
  if (uploads_ != nullptr && has_started_) {
    std::unique_lock lock(mutex_);
    const absl::Duration left =
        stopping_since_ + config_.shutdown_timeout - SystemClock().Elapsed();
    lock.unlock();
    uploads_->Finish(std::max(left, kLeastTimeToUpload));
  }
  // Jobs that ran to their end leave a tidy logdir. A signal asks for a quick exit.
  if (has_run_its_course) retention_.Sweep();
  RecordUploadLosses();  // By now only the log can have them.
  return status;
}

std::vector<std::shared_ptr<Job>> Supervisor::AllJobs() const {
  const std::lock_guard lock(mutex_);
  const auto jobs = std::views::values(jobs_);
  return {jobs.begin(), jobs.end()};
}

absl::StatusOr<std::shared_ptr<Job>> Supervisor::Find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto job = jobs_.find(name);
  if (job != jobs_.end()) return job->second;
  return absl::NotFoundError("there is no job '" + name + "'; graphtap status lists them");
}

void Supervisor::BeginStopping() {
  is_stopping_ = true;
  for (const auto& job : AllJobs()) job->StopSteps();
  const std::lock_guard lock(mutex_);
  stopping_since_ = std::min(stopping_since_, SystemClock().Elapsed());
}

void Supervisor::Cancel() {
  for (const auto& job : AllJobs()) job->Cancel();
}

void Supervisor::NoteAlive() {
  const std::lock_guard lock(mutex_);
  if (in_flight_ != nullptr) in_flight_->NoteAlive();
}

void Supervisor::NoteGpuFailure(const absl::Status& error) {
  for (const auto& job : AllJobs()) {
    if (job->versions()->job()->model.session.device == Device::kGpu)
      job->Note("gpu_failure", error.message());
  }
  const std::lock_guard lock(mutex_);
  in_flight_->BlameRunningJob();
}

bool Supervisor::has_every_job_ended() const {
  return has_started_ && std::ranges::all_of(AllJobs(), &Job::has_ended);
}

// One broken model must not take the others out of a load balancer.
bool Supervisor::can_serve() const {
  bool is_meant_to = false;
  for (const auto& job : AllJobs()) {
    const std::shared_ptr<const VersionSet> versions = job->versions();
    if (!versions->job()->serving) continue;
    if (versions->Latest() != nullptr && !job->is_paused()) return true;
    is_meant_to = true;
  }
  return !is_meant_to;
}

std::string Supervisor::FindStuckWork() const {
  const std::lock_guard lock(mutex_);
  if (in_flight_ == nullptr) return "";
  for (const auto& [job, age] : in_flight_->RunningAges()) {
    if (age > stuck_after_)
      return absl::StrCat("job ", job, " has been in one load or step for longer than stuck_after");
  }
  return "";
}

void Supervisor::Describe(proto::DaemonStatus& status) const {
  if (uploads_ != nullptr) uploads_->Describe(*status.mutable_upload());
  std::unique_lock lock(mutex_);
  const auto ages =
      in_flight_ != nullptr ? in_flight_->RunningAges() : std::map<std::string, absl::Duration>();
  lock.unlock();
  for (const auto& job : AllJobs()) {
    proto::JobStatus& entry = *status.add_jobs();
    job->Describe(entry);
    if (const auto age = ages.find(entry.name()); age != ages.end())
      entry.set_running_seconds(absl::ToDoubleSeconds(age->second));
  }
}

}  // namespace graphtap
