// A job's state and counts, as `graphtap status` and the dashboard show them.
#pragma once

#include <memory>
#include <optional>

#include "daemon/stepping/stepper.h"
#include "daemon/versions/version_set.h"

namespace graphtap {
namespace proto {
class JobStatus;
}

// The changing parts of a job, as they were at one moment.
struct JobSnapshot {
  std::shared_ptr<const VersionSet> versions;
  int crash_count = 0;
  absl::Duration backoff_left;  // This is positive while the job waits after a crash.
  bool is_paused = false;
  bool has_start_failed = false;
  bool has_stepper = false;
  bool is_checkpoint_failing = false;
  std::optional<Stepper::Ending> ending;
  size_t queued_requests = 0;
  std::vector<std::string> taps;
};

void DescribeJob(const JobSnapshot& job, const JobContext& context, proto::JobStatus& status);

}  // namespace graphtap
