#include "daemon/jobs/check_jobs.h"

#include "base/status.h"
#include "daemon/versions/version_set.h"

namespace graphtap {

absl::Status CheckJobs(const Config& config) {
  LastExit none;
  ASSIGN_OR_RETURN(const std::unique_ptr<InFlight> in_flight,
                   InFlight::Open("", 1, &SystemClock(), none));
  for (const auto& job : config.jobs) {
    // A locked run is fine: the lock's holder may be the daemon that this config is about to
    // replace.
    absl::Status status = RunWriter::CheckUnlocked(JoinPath(config.logdir, job->name));
    if (!status.ok() && !absl::IsUnavailable(status)) return status;
    VersionSet versions(job);
    const VersionSet::Changes changes =
        versions.Refresh({.clock = &SystemClock(), .in_flight = in_flight.get()});
    if (!changes.errors.empty()) return job->Locate(changes.errors[0]);
    for (const std::string& line : changes.warnings)
      Log(Severity::kWarning, "job " + job->name + ": " + line);
    if (versions.Latest() == nullptr)
      Log(Severity::kWarning,
          "job " + job->name + ": there is no version directory in " + job->model.path);
  }
  return absl::OkStatus();
}

}  // namespace graphtap
