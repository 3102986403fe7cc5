#include "daemon/jobs/check_jobs.h"

#include <cstdlib>
#include <filesystem>

#include "base/status.h"
#include "daemon/serving/shadow.h"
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

absl::Status CheckJob(JobConfig job, const std::string& logdir, InFlight& in_flight) {
  // A locked run is fine: the lock's holder may be the daemon that this config is about to replace.
  absl::Status status = RunWriter::CheckUnlocked(JoinPath(logdir, job.name));
  if (!status.ok() && !absl::IsUnavailable(status)) return status;
  // A running daemon may be using the job's own copy of a bucket.
  ScratchDirectory scratch;
  if (job.bucket) {
    ASSIGN_OR_RETURN(const std::string directory, scratch.Create());
    job.SetBucketCache(directory);
  }
  VersionSet versions(std::make_shared<JobConfig>(job));
  const JobServices services{.clock = &SystemClock(), .in_flight = &in_flight};
  const VersionSet::Changes changes = versions.Refresh(services);
  if (!changes.errors.empty()) return job.Locate(changes.errors[0]);
  for (const std::string& line : changes.warnings)
    Log(Severity::kWarning, "job " + job.name + ": " + line);
  if (versions.Latest() == nullptr)
    Log(Severity::kWarning,
        "job " + job.name + ": there is no version directory in " + job.model_location());
  if (!job.shadow) return absl::OkStatus();
  const std::vector<absl::Status> errors =
      VersionSet(Shadow::CandidateOf(job)).Refresh(services).errors;
  return errors.empty() ? absl::OkStatus() : job.Locate(Within("shadow", errors[0]));
}

}  // namespace

absl::Status CheckJobs(const Config& config) {
  LastExit none;
  ASSIGN_OR_RETURN(const std::unique_ptr<InFlight> in_flight,
                   InFlight::Open("", 1, &SystemClock(), none));
  absl::Status all;
  for (const auto& job : config.jobs) {
    const absl::Status status = CheckJob(*job, config.logdir, *in_flight);
    if (status.ok()) continue;
    all = all.ok() ? status
                   : absl::Status(all.code(), absl::StrCat(all.message(), "\n", status.ToString()));
  }
  return all;
}

}  // namespace graphtap
