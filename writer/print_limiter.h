#pragma once

#include <mutex>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "graphtap/writer/options.h"
#include "writer/loss.h"
#include "writer/write_queue.h"

namespace graphtap {

// Holds each node to a rate of prints, with a second's worth as its burst, and records how many it
// suppressed. Thread-safe.
class PrintLimiter {
 public:
  PrintLimiter(WriteQueue* queue, const WriterOptions& options);

  bool Allows(absl::string_view node) { return rate_ == 0 || TakeToken(node); }

  // Writes a record for each node that has been suppressed for a second, or at all if `is_last`.
  void Report(int64_t step, bool is_last);

  uint64_t suppressed() const { return suppressed_; }

 private:
  struct Node {
    double tokens;
    absl::Duration refilled_at;
    Loss loss;
    absl::Duration loss_started_at = -absl::InfiniteDuration();
  };

  bool TakeToken(absl::string_view name);

  WriteQueue& queue_;
  const double rate_;
  const Clock& clock_;
  const std::function<void(const absl::Status&)> on_health_change_;
  std::atomic<uint64_t> suppressed_ = 0;

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Node> nodes_;
  std::vector<std::string> unreported_;
};

}  // namespace graphtap
