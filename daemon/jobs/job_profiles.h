#pragma once

#include <memory>
#include <vector>

#include "daemon/versions/version.h"
#include "daemon/work/job_context.h"

namespace graphtap {

// Records the profile of each of a job's versions, a window at a time. For the control thread.
class JobProfiles {
 public:
  // `context` must outlive it.
  explicit JobProfiles(JobContext* context) : context_(*context) {}

  // Takes the versions that are loaded now. It records the windows that are due, and the last one
  // of each version that has gone. Call it about once a second.
  void Update(const std::vector<std::shared_ptr<Version>>& versions);

 private:
  struct Entry {
    std::shared_ptr<Version> version;
    absl::Duration due;  // On Clock::Elapsed().
  };

  void Record(const Version& version);

  JobContext& context_;
  std::vector<Entry> entries_;
};

}  // namespace graphtap
