#pragma once

#include <map>
#include <string>

#include "graphtap/reader/queries.h"
#include "graphtap/reader/request_counts.h"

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

  // Whether some of the file's first `bytes` are counted and others are not. Its totals would then
  // not tell what to add.
  bool HasCountedPartOf(const std::string& file, uint64_t bytes) const;

  // Forgets the runs and files that have gone.
  void Reconcile(const LogListing& listing);

  const std::map<std::string, Run>& runs() const { return runs_; }
  uint64_t read_bytes() const { return read_bytes_; }

  // Returns how many files have been seen, including those that have gone since.
  uint64_t file_count() const { return file_count_; }

 private:
  std::map<std::string, Run> runs_;
  std::map<std::string, uint64_t>
      counted_bytes_;  // For each file, the offset that has been counted up to.
  uint64_t read_bytes_ = 0;
  uint64_t file_count_ = 0;
};

}  // namespace graphtap
