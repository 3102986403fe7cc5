#pragma once

#include <memory>

#include "daemon/config/config.h"
#include "daemon/jobs/crash_backoff.h"
#include "daemon/jobs/job_profiles.h"
#include "daemon/jobs/job_shadows.h"
#include "daemon/jobs/job_taps.h"
#include "daemon/serving/request_queue.h"
#include "daemon/versions/version_set.h"
#include "graphtap/base/mutex.h"

namespace graphtap {
namespace proto {
class JobStatus;
}

class Stepper;

// A job's config, with as much of its model loaded as would load.
struct Deployment {
  // Why nothing is loaded. This is OK if something is, or if there is simply no version yet.
  absl::Status error() const;

  std::shared_ptr<VersionSet> versions;
  VersionSet::Changes changes;  // These have not been logged or recorded yet.
};

// One name in the config. Its run, its counts and its queue of requests last as long as it does. A
// reload may replace its config and its model.
class Job {
 public:
  // Opens the job's run, in the config's logdir, with the options in `writer`. Call Deploy() next.
  static absl::StatusOr<std::unique_ptr<Job>> Open(const std::string& name, const Config& config,
                                                   WriterOptions writer, JobServices services);
  ~Job();

  // Only the control thread may call the following, which may wait for a load, a step or the disk.
  // A running step gets the `grace_period` to end by itself, and is then cancelled.

  // Ends the job's steps, and starts again with the deployment's config and model.
  void Deploy(const Deployment& deployment, absl::Duration grace_period)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Loads new versions, removes expired taps and records profiles. Call it about once a second.
  void Poll(absl::Duration grace_period) ABSL_LOCKS_EXCLUDED(mutex_);

  // Makes the next Poll() look for versions, whatever the job's poll_every.
  void MakePollDue();

  // Ends the steps, answers the requests and closes the run. Returns the error that ended the job.
  absl::Status Close(absl::Duration grace_period) ABSL_LOCKS_EXCLUDED(mutex_);

  // Records what the job was doing when the last daemon died, and backs off if it was to blame.
  void AccountForLastExit(const LastExit& exit) ABSL_LOCKS_EXCLUDED(mutex_);
  void ClearCrashCount() ABSL_LOCKS_EXCLUDED(mutex_);

  // These return what to tell the user; see JobTaps.
  absl::StatusOr<std::string> AddTap(const Tap& tap, absl::Duration lifetime);
  absl::StatusOr<std::string> RemoveTaps(const std::string& pattern);

  // Any thread may call the following, which are quick.

  // Takes a request that has its id and its exchange. The exchange will be finished, whatever
  // happens.
  void Submit(std::unique_ptr<Request> request, const VersionChoice& choice)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Adds a note to the job's run.
  void Note(absl::string_view tag, absl::string_view text);

  // Adds a record of a change to the job's run. docs/commands.md lists the tags.
  void RecordChange(absl::string_view tag, absl::string_view text);
  void SetPaused(bool is_paused) ABSL_LOCKS_EXCLUDED(mutex_);

  // StopSteps() lets the running step finish. Cancel() interrupts it, and fails the requests too.
  void StopSteps() ABSL_LOCKS_EXCLUDED(mutex_);
  void Cancel() ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether the job has steps of its own, and they have ended or could not start.
  bool has_ended() const ABSL_LOCKS_EXCLUDED(mutex_);
  bool is_paused() const ABSL_LOCKS_EXCLUDED(mutex_);
  std::shared_ptr<const VersionSet> versions() const ABSL_LOCKS_EXCLUDED(mutex_);
  void Describe(proto::JobStatus& status) const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // What the job is running. Only the control thread replaces it.
  struct Deployed {
    std::shared_ptr<VersionSet> versions;
    std::shared_ptr<Stepper> stepper;  // Null if the job has no steps, or they cannot start.
    std::shared_ptr<Shadow> shadow;
    bool has_start_failed = false;  // The checkpoint could not be restored.
  };

  Job(const std::string& name, const Config& config, JobServices services);

  Deployed deployed() const ABSL_LOCKS_EXCLUDED(mutex_);
  bool IsBackingOff() const ABSL_LOCKS_EXCLUDED(mutex_);
  bool NeedsNewStepper() const;
  void WarnIfIdle(const VersionSet& versions) const ABSL_LOCKS_EXCLUDED(mutex_);
  void Report(const VersionSet::Changes& changes);
  void RefreshTaps(const VersionSet& versions);
  void SaveRollback();
  int64_t EndSteps(absl::Duration grace_period);
  void Start(const std::shared_ptr<VersionSet>& versions, int64_t steps_done)
      ABSL_LOCKS_EXCLUDED(mutex_);

  JobContext context_;
  JobTaps taps_;

  // Only the control thread uses these four.
  JobProfiles profiles_{&context_};
  JobShadows shadows_;
  absl::Status fatal_error_;
  absl::Status last_load_error_;  // The last that was recorded.

  mutable Mutex mutex_;
  Deployed deployed_ ABSL_GUARDED_BY(mutex_);
  CrashBackoff backoff_ ABSL_GUARDED_BY(mutex_);
  bool is_paused_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;

  RequestQueue requests_;
};

}  // namespace graphtap
