#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include <absl/time/time.h>

#include "graphtap/base/mutex.h"
#include "graphtap/proto/admin.pb.h"

namespace graphtap {

// Tells from samples of a disk's free space whether it is filling up. Thread-safe.
class DiskWatch {
 public:
  // `floor` is the free space that retention keeps, if it keeps any.
  explicit DiskWatch(std::optional<uint64_t> floor) : floor_(floor) {}

  // `now` is a time on Clock::Elapsed().
  void AddSample(absl::Duration now, uint64_t free_bytes, uint64_t size_bytes)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Adds nothing before the first sample.
  void Describe(proto::DaemonStatus& status) const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Sample {
    absl::Duration at;
    uint64_t free_bytes = 0;
  };

  std::string FindTrouble(const Sample& now, uint64_t size_bytes) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::optional<uint64_t> floor_;
  mutable Mutex mutex_;
  std::deque<Sample> samples_ ABSL_GUARDED_BY(mutex_);  // The last three, five minutes apart.
  std::optional<proto::DiskStatus> status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
