#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>

#include "graphtap/base/mutex.h"
#include "graphtap/writer/options.h"
#include "writer/queue/write_queue.h"

namespace graphtap {

// Limits each node to `max_prints_per_second`, with a token bucket that holds one second's worth.
// Thread-safe.
class PrintLimiter {
 public:
  PrintLimiter(WriteQueue* queue, const WriterOptions& options);

  // Whether the node may print now. If not, the queue counts the print as dropped.
  bool Allows(absl::string_view node, int64_t step) ABSL_LOCKS_EXCLUDED(mutex_) {
    return rate_ == 0 || TakeToken(node, step);
  }

 private:
  struct Node {
    double tokens;
    absl::Duration refilled_at;
    absl::Duration last_refused_at = -absl::InfiniteDuration();
  };

  bool TakeToken(absl::string_view name, int64_t step) ABSL_LOCKS_EXCLUDED(mutex_);

  WriteQueue& queue_;
  const double rate_;
  const Clock& clock_;
  const std::function<void(const absl::Status&)> on_health_change_;

  Mutex mutex_;  // Held during calls to the queue.
  absl::flat_hash_map<std::string, Node> nodes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
