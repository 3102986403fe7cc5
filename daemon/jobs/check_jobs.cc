#include "daemon/jobs/check_jobs.h"

#include <cstdlib>
#include <filesystem>

#include "base/status.h"
#include "daemon/versions/version_set.h"

namespace graphtap {
namespace {

// A temporary directory, which is removed with all that it holds.
class ScratchDirectory {
 public:
  ~ScratchDirectory() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  absl::StatusOr<std::string> Create() {
    std::string path = std::filesystem::temp_directory_path() / "graphtap-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot make " + path);
    return path_ = path;
  }

 private:
  std::string path_;
};

}  // namespace

absl::Status CheckJobs(const Config& config) {
  LastExit none;
  ASSIGN_OR_RETURN(const std::unique_ptr<InFlight> in_flight,
                   InFlight::Open("", 1, &SystemClock(), none));
  for (const auto& job : config.jobs) {
    // A locked run is fine: the lock's holder may be the daemon that this config is about to
    // replace.
    absl::Status status = RunWriter::CheckUnlocked(JoinPath(config.logdir, job->name));
    if (!status.ok() && !absl::IsUnavailable(status)) return status;
    // A running daemon may be using the job's own copy of a bucket.
    const auto checked = std::make_shared<JobConfig>(*job);
    ScratchDirectory scratch;
    if (job->bucket) {
      ASSIGN_OR_RETURN(const std::string directory, scratch.Create());
      checked->SetBucketCache(JoinPath(directory, "cache"));
    }
    VersionSet versions(checked);
    const VersionSet::Changes changes =
        versions.Refresh({.clock = &SystemClock(), .in_flight = in_flight.get()});
    if (!changes.errors.empty()) return job->Locate(changes.errors[0]);
    for (const std::string& line : changes.warnings)
      Log(Severity::kWarning, "job " + job->name + ": " + line);
    if (versions.Latest() == nullptr)
      Log(Severity::kWarning,
          "job " + job->name + ": there is no version directory in " + job->model_location());
  }
  return absl::OkStatus();
}

}  // namespace graphtap
