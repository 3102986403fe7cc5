#pragma once

#include <map>
#include <string>

#include "dashboard/latencies.h"
#include "graphtap/reader/queries.h"

namespace graphtap {

// How many records of each sort a run has.
struct RecordCounts {
  void Add(const Value& value);

  uint64_t values = 0;
  uint64_t prints = 0;
  uint64_t asserts = 0;
  uint64_t numerics = 0;
  uint64_t errors = 0;
  uint64_t dropped = 0;
  std::map<int, uint64_t> requests;  // By HTTP status.
  Latencies queue_times;
  Latencies run_times;
};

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
