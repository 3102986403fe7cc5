#pragma once

#include <sys/types.h>

#include <map>

#include "dashboard/live_log.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// Says which users of this machine could read a log's files for themselves. Thread-safe.
class ReadRights {
 public:
  // `log` must outlive this.
  explicit ReadRights(LiveLog* log) : log_(*log) {}

  // Returns true for root and this process's user. Anyone else must be let into every file by its
  // mode and those of its directories, given their groups in the user database. It may wait for the
  // disk.
  bool Allow(uid_t user) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct CachedAnswer {
    bool is_allowed = false;
    absl::Duration expires_at = -absl::InfiniteDuration();
    uint64_t file_count = 0;  // The answer does not cover files that have appeared since.
  };

  LiveLog& log_;
  Mutex mutex_;
  std::map<uid_t, CachedAnswer> answers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
