#pragma once

#include <functional>
#include <map>
#include <string>
#include <thread>

#include "daemon/system/log.h"
#include "graphtap/writer/retention.h"

namespace graphtap {

// Sees to it that each finished segment of a logdir has an intact summary, and that no summary
// outlasts its segment. It reads the segments back on a thread of its own, at a low priority, so a
// writer neither waits for it nor depends on it. Only one thread may call it.
class SummaryKeeper {
 public:
  // `retention` must outlive this.
  SummaryKeeper(std::string logdir, Retention* retention)
      : logdir_(std::move(logdir)), retention_(*retention) {}

  void Start();

  // Ends the thread, and spends up to `timeout` on the segments that are left. The next start does
  // the rest.
  void Finish(absl::Duration timeout);

 private:
  struct Run {
    // Finishing a segment changes one of these, and so does removing a file.
    FileInfo manifest;
    FileInfo directory;
    absl::Duration retry_at = absl::InfiniteDuration();
    std::map<std::string, bool> has_summary;  // For each segment that has been dealt with.
  };

  // Returns how many runs there are.
  size_t VisitRuns(const std::function<bool()>& is_cancelled);
  void Visit(const std::string& directory, Run& run, const std::function<bool()>& is_cancelled);

  const std::string logdir_;
  Retention& retention_;
  std::map<std::string, Run> runs_;  // By directory.
  ThrottledLog log_;
  std::jthread thread_;  // Last, so that it ends before the rest is destroyed.
};

}  // namespace graphtap
