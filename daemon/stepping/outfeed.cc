#include "daemon/stepping/outfeed.h"

#include "base/status.h"
#include "recorder/profiles/tensor_profiler.h"

namespace graphtap {

Outfeed::Outfeed(const JobConfig* job, const Model* model, const StreamPlans* plans,
                 JobContext* context, FirstError* error, std::function<void()> on_progress)
    : job_(*job),
      model_(*model),
      plans_(*plans),
      context_(*context),
      thread_({"outfeed", job->outfeed ? job->outfeed->delay : absl::ZeroDuration(),
               [this] { return Iterate(); }, std::move(on_progress)},
              error) {}

Outfeed::~Outfeed() {
  thread_.Stop();
  for (Result& result : results_) {
    result.step->RecordResult(model_.fetch_names(), std::move(result.fetched));
    unacknowledged_.Merge(result.step->writer().End());
  }
  context_.run->Acknowledge(unacknowledged_).IgnoreError();  // The writer reports its own trouble.
}

void Outfeed::Put(std::unique_ptr<StepRecorder> step, std::vector<Tensor> fetched) {
  {
    const MutexLock lock(mutex_);
    results_.push_back({std::move(step), std::move(fetched)});
  }
  thread_.Grant(1);
}

absl::StatusOr<bool> Outfeed::Iterate() {
  Result result;
  bool is_last_for_now = false;
  {
    const MutexLock lock(mutex_);
    result = std::move(results_.front());
    results_.pop_front();
    is_last_for_now = results_.empty();
  }

  result.step->RecordResult(model_.fetch_names(), std::move(result.fetched));
  absl::Status status;
  if (plans_.dequeue) {
    Listener* const listener = result.step.get();
    const absl::StatusOr<std::vector<Tensor>> dequeued = plans_.dequeue->RunWith(
        {}, {{&listener, 1}, job_.model.step_timeout, &thread_.is_stopping()});
    if (dequeued.ok()) {
      result.step->RecordResult(job_.outfeed->dequeue, dequeued);
      model_.profiler().AddPorts(model_, plans_.dequeued, {}, *dequeued);
    }
    status = dequeued.status();
  }
  unacknowledged_.Merge(result.step->writer().End());
  // Steps that have piled up share a wait for the disk.
  if (is_last_for_now || context_.must_sync) {
    const absl::Status recorded = context_.run->Acknowledge(std::exchange(unacknowledged_, {}));
    if (context_.must_sync) status.Update(recorded);
  }
  RETURN_IF_ERROR(status);
  return true;
}

}  // namespace graphtap
