// Opens and closes the run that a job records in, and reports on it in the daemon's log.
#pragma once

#include "daemon/work/job_context.h"

namespace graphtap {

// Takes the lock of the run in `directory`, and sets `job.run`. The writer is told of the records
// that the last daemon lost, and keeps the in-flight table's count of unwritten records up to date.
absl::Status OpenJobRun(const std::string& directory, WriterOptions options, JobContext& job);

absl::Status CloseJobRun(JobContext& job);

}  // namespace graphtap
