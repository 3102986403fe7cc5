#pragma once

#include <memory>
#include <mutex>

#include "daemon/config/config.h"
#include "daemon/jobs/job_taps.h"
#include "daemon/serving/call_queue.h"
#include "daemon/versions/version_set.h"
#include "daemon/work/context.h"

namespace graphtap {
namespace proto {
class AdminRequest;
class JobStatus;
}  // namespace proto

class Stepper;

// A job's config, with as much of its model loaded as would load.
struct Deployment {
  // Why nothing is loaded, unless there is simply no version yet.
  absl::Status error() const;

  std::shared_ptr<VersionSet> versions;
  VersionSet::Changes changes;  // Not yet logged or recorded.
};

// One name in the config: its run, its counts and its queue of calls, which last, and its config
// and model, which a reload may replace.
class Job {
 public:
  // What all jobs share. The pointers must outlive them.
  struct Services {
    Scheduler* scheduler;
    InFlight* in_flight;
    const std::atomic<bool>* is_stopping;
    std::function<void()> on_end;  // Some job's steps have ended. Called on a worker.
  };

  // Takes the run's lock. `writer` replaces the config's options.
  static absl::StatusOr<std::unique_ptr<Job>> Open(const std::string& name, const Config& config,
                                                   WriterOptions writer, const Services& services);
  ~Job();

  // These may wait for a load, a step or the disk, and are for one thread. Whatever is running gets
  // `patience` to end by itself.
  void Deploy(const Deployment& deployment, absl::Duration patience);
  void Poll(absl::Duration patience);
  absl::Status Close(absl::Duration patience);
  void RecordUncleanExit(const UncleanExit& exit);

  // Carries out TAP or UNTAP, and says what it did.
  absl::StatusOr<std::string> ChangeTaps(const proto::AdminRequest& request);

  // The job was to blame for that many unclean exits in a row. It loads nothing for `delay`.
  void Suspect(int strikes, absl::Duration delay);
  void Pardon();

  // These are quick, and for any thread.
  void Submit(std::unique_ptr<Call> call, const Route& route);
  void Rouse() { calls_.Rouse(); }  // Must follow Submit(), at once or after more of them.
  void Note(absl::string_view tag, absl::string_view text);
  void SetPaused(bool is_paused);
  void StopSteps();
  void Cancel();
  bool has_ended() const;
  bool is_paused() const;
  std::shared_ptr<const VersionSet> versions() const;
  void Describe(proto::JobStatus& status) const;

 private:
  Job(const std::string& name, const Config& config, const Services& services);

  void Report(const VersionSet::Changes& changes);
  void RefreshTaps(const VersionSet& versions);
  int64_t EndSteps(absl::Duration patience);
  std::shared_ptr<Stepper> MakeStepper(const VersionSet& versions, int64_t steps_done);
  void Install(std::shared_ptr<VersionSet> versions, std::shared_ptr<Stepper> stepper);
  std::pair<absl::string_view, std::string> StateAndTrouble() const;

  const Services services_;
  JobContext context_;
  InFlight::Mark suspicion_;
  absl::Status fatal_error_;
  JobTaps taps_;

  mutable std::mutex mutex_;
  std::shared_ptr<VersionSet> versions_;
  std::shared_ptr<Stepper> stepper_;
  absl::Status start_error_;
  absl::Duration held_until_ = -absl::InfiniteDuration();
  int strikes_ = 0;
  bool is_paused_ = false;
  bool is_closed_ = false;
  CallQueue calls_;
};

}  // namespace graphtap
