#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "daemon/jobs/job.h"
#include "daemon/jobs/uploads.h"

namespace graphtap {
namespace proto {
class DaemonStatus;
}

// Loads every job's model, and touches no run.
absl::Status CheckJobs(const Config& config);

// Keeps the set of jobs in line with the config.
class Supervisor {
 public:
  // Touches nothing on the disk unless `retries_loads`. `on_end` is called, on any thread, whenever
  // the steps of a job have ended.
  Supervisor(Config config, bool retries_loads, std::function<void()> on_end);
  ~Supervisor();

  // These may take long, and are for one thread. Unless loads are retried, Start() fails, with
  // nothing touched, if a model does not load. A reload that fails changes nothing.
  absl::Status Start();
  absl::StatusOr<std::string> Reload(Config next);
  absl::Status Restart(const std::string& name);
  void Poll();
  absl::Status Close();

  // These are quick, and for any thread.
  absl::StatusOr<std::shared_ptr<Job>> Find(const std::string& name) const;
  void BeginStopping();
  void Cancel();
  void NoteAlive();
  void NoteGpuFailure(const absl::Status& error);  // On the thread that met it.
  bool has_started() const { return has_started_; }
  bool is_stopping() const { return is_stopping_; }
  bool has_every_job_ended() const;
  bool can_serve() const;
  void Describe(proto::DaemonStatus& status) const;

  // Names work that has gone on for longer than stuck_after. Empty if there is none.
  std::string FindStuckWork() const;

 private:
  using Jobs = std::map<std::string, std::shared_ptr<Job>>;

  absl::Status OpenInFlight(const std::string& path);
  absl::Status ClaimStateDirectory();
  absl::StatusOr<Deployment> Load(const std::shared_ptr<const JobConfig>& job, bool must_load);
  absl::StatusOr<std::shared_ptr<Job>> OpenJob(const std::string& name);
  std::vector<std::shared_ptr<Job>> AllJobs() const;
  void RecordUploadLosses();

  Config config_;
  const bool retries_loads_;
  const std::function<void()> on_end_;
  const std::unique_ptr<FileSystem> files_;
  const std::unique_ptr<Uploads> uploads_;  // Null unless the config asks for them.
  Retention retention_;
  Scheduler scheduler_;
  UncleanExit last_exit_;
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> is_stopping_ = false;

  mutable std::mutex mutex_;  // Only the one thread changes what it guards.
  std::unique_ptr<InFlight> in_flight_;
  absl::Duration stuck_after_;
  absl::Duration stopping_since_ = absl::InfiniteDuration();
  Jobs jobs_;
};

}  // namespace graphtap
