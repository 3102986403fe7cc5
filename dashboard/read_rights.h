#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>

#include "dashboard/live_log.h"

namespace graphtap {

// Says which users of this machine could read a log's files for themselves. Thread-safe.
class ReadRights {
 public:
  // `log` must outlive this.
  explicit ReadRights(LiveLog* log) : log_(*log) {}

  // True for root and this process's user. Anyone else must be let into every file by its mode and
  // those of its directories, given their groups in the user database. It may wait for the disk.
  bool Allow(uid_t user);

 private:
  struct Verdict {
    bool is_allowed = false;
    absl::Duration expires_at = -absl::InfiniteDuration();
    uint64_t file_count = 0;  // It does not hold for files that the log has met since.
  };

  LiveLog& log_;
  std::mutex mutex_;
  std::map<uid_t, Verdict> verdicts_;
};

}  // namespace graphtap
