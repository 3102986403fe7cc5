#include "daemon/versions/stream_plans.h"

#include "base/status.h"
#include "daemon/data/row_reader.h"

namespace graphtap {

absl::StatusOr<StreamPlans> StreamPlans::Prepare(const JobConfig& job, Model& model) {
  StreamPlans plans;
  if (job.infeed) {
    Ports ports;
    StepSpec enqueue{.targets = job.infeed->enqueue};
    for (const InfeedConfig::Feed& feed : job.infeed->feeds) {
      const bool is_key = !job.model.signature.empty() && enqueue.targets.empty();
      const std::string tensor = is_key ? model.step().TensorOfFeed(feed.tensor) : feed.tensor;
      ASSIGN_OR_RETURN(ports.emplace_back(),
                       Within("infeed.feeds", DescribePort(model.graph(), feed.tensor, tensor)));
      enqueue.feeds.push_back(tensor);
      plans.enqueued.feed_keys.push_back(feed.tensor);
    }
    if (job.infeed->has_data()) {
      ASSIGN_OR_RETURN(plans.columns, FeatureColumns::Compile(*job.infeed, std::move(ports)));
      // Reading one row now makes a wrong file or column fail the load, and not a running job.
      Row first;
      RETURN_IF_ERROR(Within(
          "infeed", RowReader(&*job.infeed, plans.columns->fields(), {}).Next(first).status()));
    }
    if (!enqueue.targets.empty()) {
      plans.enqueued.spec = enqueue;
      ASSIGN_OR_RETURN(plans.enqueue, Within("infeed.enqueue", model.session().Prepare(enqueue)));
    }
  }
  if (job.outfeed && !job.outfeed->dequeue.empty()) {
    plans.dequeued = {.spec = {.fetches = job.outfeed->dequeue},
                      .fetch_keys = job.outfeed->dequeue};
    ASSIGN_OR_RETURN(plans.dequeue,
                     Within("outfeed.dequeue", model.session().Prepare(plans.dequeued.spec)));
  }
  return plans;
}

}  // namespace graphtap
