#pragma once

#include <mutex>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "graphtap/writer/options.h"
#include "writer/write_queue.h"

namespace graphtap {

// Holds each node to a rate of prints, with a second's worth as its burst, and has the queue count
// the rest. Thread-safe.
class PrintLimiter {
 public:
  PrintLimiter(WriteQueue* queue, const WriterOptions& options);

  bool Allows(absl::string_view node, int64_t step) { return rate_ == 0 || TakeToken(node, step); }

 private:
  struct Node {
    double tokens;
    absl::Duration refilled_at;
    absl::Duration last_refused_at = -absl::InfiniteDuration();
  };

  bool TakeToken(absl::string_view name, int64_t step);

  WriteQueue& queue_;
  const double rate_;
  const Clock& clock_;
  const std::function<void(const absl::Status&)> on_health_change_;

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Node> nodes_;
};

}  // namespace graphtap
