#pragma once

#include <map>
#include <string>

#include "dashboard/log_index.h"

namespace graphtap {

// The counters of a log's /metrics. The index is made anew when a file goes or changes, and a
// counter that fell with it would look to Prometheus like a restart and a burst. So these count
// each record once, and keep it counted. Not thread-safe.
class LogCounters {
 public:
  struct Run {
    RecordCounts records;
    uint64_t damaged_bytes = 0;
  };

  void Add(const Batch& batch);

  // Forgets the runs and files that have gone.
  void Reconcile(const LogListing& listing);

  const std::map<std::string, Run>& runs() const { return runs_; }
  uint64_t read_bytes() const { return read_bytes_; }

  // How many files it has met.
  uint64_t file_count() const { return file_count_; }

 private:
  std::map<std::string, Run> runs_;
  std::map<std::string, uint64_t> counted_bytes_;  // By file.
  uint64_t read_bytes_ = 0;
  uint64_t file_count_ = 0;
};

}  // namespace graphtap
