#include "daemon/stepping/infeed.h"

#include "base/status.h"
#include "recorder/profiles/tensor_profiler.h"

namespace graphtap {

Infeed::Infeed(const JobConfig* job, const Model* model, const StreamPlans* plans,
               const JobProgress& start, JobContext* context, FirstError* error,
               std::function<void()> on_progress)
    : model_(*model),
      plans_(*plans),
      context_(*context),
      on_progress_(std::move(on_progress)),
      ungranted_(job->steps.value_or(INT64_MAX) - start.steps),
      thread_({"infeed", job->infeed->delay, [this] { return Iterate(); }, on_progress_}, error) {
  if (plans_.columns) {
    batcher_.emplace(&*job->infeed, &*plans_.columns, start.input,
                     Batcher::Hooks{[this](const std::string& text) { OnBadRow(text); },
                                    [this](absl::Duration time) { return thread_.Pause(time); }});
  }
  Grant(job->infeed->prefetch);
}

void Infeed::Grant(int64_t batches) {
  batches = std::min(batches, std::max<int64_t>(ungranted_, 0));
  ungranted_ -= batches;
  thread_.Grant(batches);
}

void Infeed::OnBadRow(const std::string& text) {
  context_.tally.CountBadRow();
  if (text.empty()) return;
  context_.run->Note("bad_row", text).IgnoreError();  // The writer counts and reports its drops.
  context_.LogError("bad row at " + text);
}

absl::StatusOr<bool> Infeed::Iterate() {
  ASSIGN_OR_RETURN(std::optional<FeedBatch> batch,
                   batcher_ ? batcher_->Next() : std::optional(FeedBatch()));
  if (!batch) return false;
  const std::vector<Tensor> feeds =
      plans_.enqueue ? std::exchange(batch->feeds, {}) : std::vector<Tensor>();
  {
    const MutexLock lock(mutex_);
    ready_.push_back(*std::move(batch));
  }
  if (!plans_.enqueue) return true;

  // The step may start first: a batch that is larger than the queue needs it to make room.
  on_progress_();
  model_.profiler().AddPorts(model_, plans_.enqueued, feeds, {});
  HeldEvents held;
  Listener* const listener = &held;
  const absl::Status status =
      plans_.enqueue
          ->RunWith(feeds, {.listeners = {&listener, 1}, .cancelled = &thread_.is_stopping()})
          .status();
  const MutexLock lock(mutex_);
  if (!held.is_empty()) enqueue_events_.push_back(std::move(held));
  RETURN_IF_ERROR(status);
  return true;
}

std::optional<FeedBatch> Infeed::Take() {
  FeedBatch batch;
  {
    const MutexLock lock(mutex_);
    if (ready_.empty()) return std::nullopt;
    batch = std::move(ready_.front());
    ready_.pop_front();
  }
  Grant(1);
  return batch;
}

bool Infeed::is_exhausted() {
  const MutexLock lock(mutex_);
  return thread_.has_ended() && ready_.empty();
}

void Infeed::Replay(Listener& listener) {
  std::vector<HeldEvents> held;
  {
    const MutexLock lock(mutex_);
    held.swap(enqueue_events_);
  }
  for (const HeldEvents& events : held) events.Replay(listener);
}

}  // namespace graphtap
