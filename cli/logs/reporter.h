#pragma once

#include <mutex>
#include <span>
#include <string>

#include "graphtap/reader/queries.h"

namespace graphtap {

// Tells the user, on standard error, about damage and about progress. Thread-safe.
class Reporter {
 public:
  ~Reporter();

  // Shows progress through these runs, if that takes a while and standard error is a terminal.
  void Expect(std::span<const LogRun> runs, int passes = 1);
  void Advance(uint64_t bytes);
  void Advance(const Batch& batch);

  void Report(const Notice& notice);

  void Report(std::span<const Notice> notices);
  // Reports the batch's notices, and advances by its size.
  void Report(const Batch& batch);

  // Says how many notices were held back, and lets more through.
  void Flush();

  // For a further pass over what has been reported.
  void StopWarning();

  // Wipes the progress line. Fails if something could not be read.
  absl::Status Finish();

 private:
  void FlushLocked();

  std::mutex mutex_;
  std::string last_file_;
  uint64_t notices_on_file_ = 0;
  uint64_t unreadable_ = 0;
  uint64_t total_bytes_ = 0;  // 0 if there is no progress to show.
  uint64_t done_bytes_ = 0;
  absl::Duration next_draw_;
  bool has_drawn_ = false;
  bool is_warning_ = true;
};

}  // namespace graphtap
