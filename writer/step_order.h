#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "writer/event_encoding.h"
#include "writer/write_queue.h"

namespace graphtap {

// Numbers the steps, and shows them to TensorBoard in that order however they finish. When a tag's
// step goes back, it drops the later points.
class StepOrder {
 public:
  // Past either limit, the steps that wait go ahead, and TensorBoard never sees the slow one.
  static constexpr size_t kMaxWaitingSteps = 1024;
  static constexpr size_t kMaxWaitingBytes = size_t{8} << 20;

  StepOrder(WriteQueue* queue, int64_t first_step)
      : queue_(*queue), first_step_(first_step), next_step_(first_step), due_step_(first_step) {}

  int64_t Begin();

  // Call once for each Begin. Both are serialized Summaries, and may be empty.
  absl::Status Finish(EventStamp stamp, absl::string_view mirror, absl::string_view summary);

  int64_t next_step() const;
  std::optional<int64_t> last_begun() const;

 private:
  struct Waiting {
    EventStamp stamp;
    std::string mirror;
  };

  void WriteMirror(EventStamp stamp, absl::string_view mirror);

  WriteQueue& queue_;
  const int64_t first_step_;
  mutable std::mutex mutex_;
  int64_t next_step_;
  int64_t due_step_;
  std::map<int64_t, Waiting> waiting_;
  size_t waiting_bytes_ = 0;
  std::string scratch_;
};

}  // namespace graphtap
