#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "daemon/data/batcher.h"
#include "daemon/data/feed_thread.h"
#include "daemon/versions/checkpoints.h"
#include "daemon/versions/stream_plans.h"
#include "daemon/work/context.h"
#include "recorder/held_events.h"

namespace graphtap {

// Makes batches on a thread of its own, up to `prefetch` ahead of the steps. If the graph has an
// enqueue op, that takes their feeds, and the steps get only the news that one is on its way.
class Infeed {
 public:
  // The pointers must outlive this. `on_progress` is called whenever Take() may have more to say.
  Infeed(const JobConfig* job, const StreamPlans* plans, const JobProgress& start,
         JobContext* context, FirstError* error, std::function<void()> on_progress);

  // From one thread at a time. Nothing if the next batch is not ready.
  std::optional<FeedBatch> Take();

  bool is_exhausted();

  // Passes on what the enqueue op has said since the last call.
  void Replay(Listener& listener);

 private:
  absl::StatusOr<bool> Iterate();
  void OnBadRow(const std::string& text);
  void Grant(int64_t batches);

  const StreamPlans& plans_;
  JobContext& context_;
  const std::function<void()> on_progress_;
  int64_t ungranted_;  // So that it reads no further than the job's last step.
  std::optional<Batcher> batcher_;

  std::mutex mutex_;
  std::deque<FeedBatch> ready_;
  std::vector<HeldEvents> heard_;
  FeedThread thread_;
};

}  // namespace graphtap
