#include "graphtap/reader/last_attempts.h"

namespace graphtap {

void LastAttempts::Learn(const Value& value) {
  // Only summaries count, because a node may well print twice in one step.
  if (value.encoding != Value::Encoding::kSummaryValue) return;
  Series& series = series_[value.tag];
  if (value.step <= series.highest_step) series.last_index_by_step[value.step] = series.learnt;
  series.highest_step = std::max(series.highest_step, value.step);
  ++series.learnt;
}

bool LastAttempts::IsLast(const Value& value) {
  if (value.encoding != Value::Encoding::kSummaryValue) return true;
  Series& series = series_[value.tag];
  const uint64_t index = series.asked++;
  const auto last = series.last_index_by_step.find(value.step);
  return last == series.last_index_by_step.end() || index >= last->second;
}

}  // namespace graphtap
