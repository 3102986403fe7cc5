#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "daemon/jobs/job.h"
#include "daemon/jobs/uploads.h"
#include "daemon/logdir/disk_watch.h"
#include "daemon/logdir/summary_keeper.h"
#include "graphtap/base/mutex.h"
#include "graphtap/proto/admin.pb.h"

namespace graphtap {

// Keeps the set of jobs in line with the config, and owns what they share.
class Supervisor {
 public:
  struct Options {
    // If this is false, Start() fails, with nothing touched, when a model does not load.
    bool retries_loads = false;

    // These three are as in JobServices.
    std::function<void()> on_steps_ended;
    std::function<void(std::function<void()>)> post_to_loop;
    const Clock* clock = &SystemClock();
  };

  Supervisor(Config config, Options options);
  ~Supervisor();

  // Only the control thread may call the following, which may take long.

  absl::Status Start() ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns a summary of what changed. A reload that fails changes nothing. If it
  // `waits_for_new_models`, a new job whose model does not load is added anyway, and tries again.
  absl::StatusOr<std::string> Reload(Config next, bool waits_for_new_models = false)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether a reload to `config` would change nothing.
  bool IsRunning(const Config& config) const;

  // Loads a job's model again, and starts it afresh.
  absl::Status Restart(const std::string& name);
  void Poll();
  absl::Status Close() ABSL_LOCKS_EXCLUDED(mutex_);

  // Any thread may call the following, which are quick.

  absl::StatusOr<std::shared_ptr<Job>> Find(const std::string& name) const;

  // Returns the versions of each job that serves.
  std::vector<std::shared_ptr<const VersionSet>> ListServed() const;

  // BeginStopping() lets running steps finish, and Cancel() interrupts them.
  void BeginStopping();
  void Cancel();

  // See InFlight::Heartbeat().
  void Heartbeat();

  // Call this on the thread that met the error, so that its job is the one to be blamed.
  void RecordGpuFailure(const absl::Status& error);

  bool has_started() const { return has_started_; }
  bool is_stopping() const { return is_stopping_; }
  bool has_every_job_ended() const;

  // False if there are jobs that serve, and none of them could answer now.
  bool can_serve() const;
  void Describe(proto::DaemonStatus& status) const;

  // Names work that has gone on for longer than stuck_after. Empty if there is none.
  std::string FindStuckWork() const;

 private:
  using Jobs = std::map<std::string, std::shared_ptr<Job>>;
  using Deployments = std::map<std::string, Deployment>;

  Jobs jobs() const ABSL_LOCKS_EXCLUDED(mutex_);
  JobServices services() ABSL_LOCKS_EXCLUDED(mutex_);
  std::map<std::string, absl::Duration> RunningAges() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Status OpenInFlight(const std::string& path) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status ClaimStateDirectory();
  absl::StatusOr<Deployment> Load(const std::shared_ptr<const JobConfig>& job, bool must_load);
  absl::StatusOr<Deployments> LoadAtStart();
  absl::StatusOr<Deployments> LoadChangedJobs(const Config& next, const Jobs& running,
                                              bool waits_for_new_models);
  absl::StatusOr<std::shared_ptr<Job>> OpenJob(const std::string& name);
  void ForgetLossesOfRemovedJobs(const Jobs& jobs);
  void RecordUploadLosses();
  void SampleDisk();

  Config config_;  // Only the control thread uses this, and `last_exit_`.
  LastExit last_exit_;
  const Options options_;
  const std::unique_ptr<FileSystem> files_;
  const std::unique_ptr<Uploads> uploads_;  // Null unless the config asks for uploads.
  Retention retention_;
  SummaryKeeper summaries_;
  DiskWatch disk_;
  Scheduler scheduler_;
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> is_stopping_ = false;

  mutable Mutex mutex_;
  std::unique_ptr<InFlight> in_flight_ ABSL_GUARDED_BY(mutex_);  // Only Start() replaces this.
  absl::Duration stuck_after_ ABSL_GUARDED_BY(mutex_);
  absl::Duration stopping_since_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteDuration();
  Jobs jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
