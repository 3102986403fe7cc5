#include "writer/print_limiter.h"

#include "writer/event_encoding.h"

namespace graphtap {
namespace {

constexpr absl::Duration kReportInterval = absl::Seconds(1);
constexpr absl::Duration kNewFloodAfter = absl::Minutes(1);
constexpr size_t kMaxNodes = 100'000;  // Further ones share one allowance.

}  // namespace

PrintLimiter::PrintLimiter(WriteQueue* queue, const WriterOptions& options)
    : queue_(*queue),
      rate_(static_cast<double>(options.max_prints_per_second)),
      clock_(*options.clock),
      on_health_change_(options.on_health_change) {}

bool PrintLimiter::TakeToken(absl::string_view name) {
  const std::lock_guard lock(mutex_);
  const absl::Duration now = clock_.Elapsed();
  if (nodes_.size() >= kMaxNodes && !nodes_.contains(name)) name = "";
  Node& node = nodes_.try_emplace(name, Node{rate_, now}).first->second;
  node.tokens =
      std::min(rate_, node.tokens + rate_ * absl::ToDoubleSeconds(now - node.refilled_at));
  node.refilled_at = now;
  if (node.tokens >= 1) {
    node.tokens -= 1;
    return true;
  }
  if (node.loss.records == 0) {
    if (now - node.loss_started_at > kNewFloodAfter && on_health_change_) {
      on_health_change_(absl::ResourceExhaustedError(absl::StrCat(
          "dropping prints: node '", name, "' is over max_prints_per_second (", rate_, ")")));
    }
    node.loss_started_at = now;
    unreported_.emplace_back(name);
  }
  node.loss.Add(1, clock_.Now());
  ++suppressed_;
  return false;
}

void PrintLimiter::Report(int64_t step, bool is_last) {
  if (suppressed_ == 0) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(unreported_, [&](const std::string& name) {
    Node& node = nodes_.at(name);
    if (!is_last && clock_.Elapsed() - node.loss_started_at < kReportInterval) return false;
    const std::string text =
        node.loss.Describe(absl::StrCat("over max_prints_per_second (", rate_, ")"));
    std::string event;
    EncodeMessage({ToWallTime(clock_.Now()), step},
                  {.kind = proto::TypedRecord::LOSS,
                   .node = name,
                   .text = text,
                   .dropped = node.loss.records},
                  event);
    // If the queue is full too, the count waits for a later step.
    if (!queue_.PushMessage(event, WriteQueue::Rank::kRepeatable).ok()) return false;
    node.loss = {};
    return true;
  });
}

}  // namespace graphtap
