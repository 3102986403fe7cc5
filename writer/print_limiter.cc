#include "writer/print_limiter.h"

#include <absl/strings/str_cat.h>

namespace graphtap {
namespace {

// A node's drops are reported again only after it has had none for this long.
constexpr absl::Duration kNewFloodAfter = absl::Minutes(1);

// Any further nodes share one bucket.
constexpr size_t kMaxNodes = 100'000;

}  // namespace

PrintLimiter::PrintLimiter(WriteQueue* queue, const WriterOptions& options)
    : queue_(*queue),
      rate_(static_cast<double>(options.max_prints_per_second)),
      clock_(*options.clock),
      on_health_change_(options.on_health_change) {}

bool PrintLimiter::TakeToken(absl::string_view name, int64_t step) {
  const MutexLock lock(mutex_);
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
  const bool is_new_flood = now - node.last_refused_at > kNewFloodAfter;
  node.last_refused_at = now;
  if (is_new_flood && on_health_change_) {
    on_health_change_(absl::ResourceExhaustedError(absl::StrCat(
        "dropping prints: node '", name, "' is over max_prints_per_second (", rate_, ")")));
  }
  queue_.NoteOverRate(name, step);
  return false;
}

}  // namespace graphtap
