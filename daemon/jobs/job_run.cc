#include "daemon/jobs/job_run.h"

#include "base/status.h"

namespace graphtap {

absl::Status OpenJobRun(const std::string& directory, WriterOptions options, JobContext& job) {
  options.on_health_change = [&job,
                              log = std::make_shared<ThrottledLog>()](const absl::Status& health) {
    if (health.ok())
      return log->Write(Severity::kInfo, "job " + job.name + ": recording works again");
    job.tally.SetLastError(health);
    log->Write(Severity::kError, absl::StrCat("job ", job.name, ": recording: ", health.message()));
  };
  InFlight* const in_flight = job.services.in_flight;
  options.earlier_loss = in_flight->FindUnwritten(job.name);
  options.on_unwritten = std::bind_front(&InFlight::SetUnwritten, in_flight, job.name);
  if (options.earlier_loss.count > 0) {
    job.Log(Severity::kError,
            absl::StrCat(options.earlier_loss.count, " record(s) were lost when it last ended"));
  }
  ASSIGN_OR_RETURN(job.run, RunWriter::Open(directory, options));
  return absl::OkStatus();
}

absl::Status CloseJobRun(JobContext& job) {
  absl::Status closed = job.run->Close();
  const WriterStats stats = job.run->stats();
  if (stats.lapses > 0 || stats.dropped_records > 0) {
    job.Log(Severity::kWarning,
            absl::StrCat(stats.lapses, " step(s) could not wait for the disk, and ",
                         stats.dropped_records, " record(s) were dropped"));
  }
  if (!closed.ok()) job.Log(Severity::kError, closed.ToString());
  return closed;
}

}  // namespace graphtap
