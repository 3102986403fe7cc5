#include "reader/drift/window_choice.h"

#include <algorithm>

#include "base/status.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

constexpr double kDaySeconds = 86400;
constexpr double kWeekSeconds = 7 * kDaySeconds;
constexpr double kDefaultRecentWindows = 6;

using HeadsByJob = std::map<std::string, std::vector<WindowHead>>;

absl::StatusOr<HeadsByJob> ListHeads(const ProfileSource& source, double since) {
  HeadsByJob heads;
  RETURN_IF_ERROR(source(since, [&](absl::string_view serialized) {
    if (const std::optional<WindowHead> head = WindowHead::Of(serialized); head && head->has_values)
      heads[head->job].push_back(*head);
  }));
  return heads;
}

TimeRange SpanOf(std::span<const WindowHead> heads, const auto& is_chosen) {
  TimeRange span{HUGE_VAL, -HUGE_VAL};
  for (const WindowHead& head : heads) {
    if (is_chosen(head))
      span = {std::min(span.since, head.time.since), std::max(span.until, head.time.until)};
  }
  return span;
}

// Traffic at night differs from that by day, so an hour is compared with the same hour of other
// days, once the baseline has that.
void ChooseHours(std::span<const WindowHead> heads, WindowPair& pair) {
  const TimeRange recent = SpanOf(heads, [&](const auto& head) { return pair.IsRecent(head); });
  if (recent.until < recent.since || recent.until - recent.since >= kDaySeconds) return;
  pair.hours = recent;
  if (std::ranges::none_of(heads, [&](const auto& head) { return pair.IsBaseline(head); }))
    pair.hours.reset();
}

WindowPair ChoosePair(const DriftQuery& query, const std::optional<TimeRange>& range,
                      std::span<const WindowHead> heads, const HeadsByJob& others) {
  const WindowHead& newest = *std::ranges::max_element(heads, {}, &WindowHead::middle);
  const double usual = std::min(kDefaultRecentWindows * newest.period_seconds, kWeekSeconds);
  WindowPair pair{.job = newest.job,
                  .baseline_job = newest.job,
                  .recent_range = range.value_or(TimeRange{query.now - usual}),
                  .versions = query.versions,
                  .shares_source = query.baseline_source == nullptr};
  if (pair.shares_source) {
    const double start = pair.recent_range.since;
    pair.baseline_range = query.baseline.value_or(TimeRange{start - kWeekSeconds, start});
    ChooseHours(heads, pair);
  } else {
    pair.baseline_range = query.baseline.value_or(TimeRange());
    // Training data is profiled under another name than the job that serves.
    if (others.size() == 1) pair.baseline_job = others.begin()->first;
  }
  return pair;
}

// Gives each window to the sides that want it.
absl::Status MergeFrom(const ProfileSource& source, double since, bool has_recent,
                       bool has_baseline, ColumnChoice is_wanted, std::vector<WindowPair>& pairs) {
  proto::Profile window;
  return source(since, [&](absl::string_view serialized) {
    const std::optional<WindowHead> head = WindowHead::Of(serialized);
    if (!head || !head->has_values) return;
    bool is_parsed = false;
    for (WindowPair& pair : pairs) {
      const bool is_recent = has_recent && pair.IsRecent(*head);
      if (!is_recent && !(has_baseline && pair.IsBaseline(*head))) continue;
      if (!is_parsed && !ParseMessage(serialized, window)) return;
      is_parsed = true;
      (is_recent ? pair.recent : pair.baseline).Add(window, is_wanted);
    }
  });
}

}  // namespace

std::optional<WindowHead> WindowHead::Of(absl::string_view serialized) try {
  using proto::Profile;
  WindowHead head;
  for (WireReader reader(serialized); reader.Next();) {
    switch (reader.key()) {
      case BytesField(Profile::kJobFieldNumber):
        head.job = std::string(reader.GetBytes());
        break;
      case VarintField(Profile::kVersionFieldNumber):
        head.version = reader.GetVarint<int64_t>();
        break;
      case Fixed64Field(Profile::kStartTimeFieldNumber):
        head.time.since = reader.GetFixed<double>();
        break;
      case Fixed64Field(Profile::kEndTimeFieldNumber):
        head.time.until = reader.GetFixed<double>();
        break;
      case Fixed64Field(Profile::kPeriodSecondsFieldNumber):
        head.period_seconds = reader.GetFixed<double>();
        break;
      case BytesField(Profile::kTensorsFieldNumber):
        head.has_values |= WireReader(reader.GetBytes())
                               .Next(BytesField(proto::TensorProfile::kColumnsFieldNumber));
        break;
      default:
        reader.Skip();
    }
  }
  return std::isfinite(head.middle() + head.period_seconds) ? std::optional(head) : std::nullopt;
} catch (const MalformedMessage&) {
  return std::nullopt;
}

bool WindowPair::IsRecent(const WindowHead& head) const {
  return head.job == job && recent_range.Contains(head.middle()) &&
         (versions.empty() || (head.version && std::ranges::count(versions, *head.version) > 0));
}

bool WindowPair::IsBaseline(const WindowHead& head) const {
  if (head.job != baseline_job || !baseline_range.Contains(head.middle())) return false;
  if (shares_source && IsRecent(head)) return false;
  if (!hours) return true;
  const double into_day = std::fmod(head.middle() - hours->since, kDaySeconds);
  return (into_day < 0 ? into_day + kDaySeconds : into_day) <= hours->until - hours->since &&
         !hours->Contains(head.middle());
}

absl::StatusOr<std::vector<WindowPair>> MergePairs(const ProfileSource& source,
                                                   const DriftQuery& query,
                                                   std::span<const std::optional<TimeRange>> ranges,
                                                   ColumnChoice is_wanted) {
  const bool shares_source = query.baseline_source == nullptr;
  double since = HUGE_VAL;
  for (const auto& range : ranges)
    since = std::min(since, range ? range->since : query.now - kWeekSeconds);
  if (shares_source)
    since = query.baseline ? std::min(since, query.baseline->since) : since - kWeekSeconds;
  ASSIGN_OR_RETURN(const HeadsByJob heads, ListHeads(source, since));
  HeadsByJob others;
  if (!shares_source) {
    ASSIGN_OR_RETURN(others, ListHeads(query.baseline_source, -HUGE_VAL));
  }

  std::vector<WindowPair> pairs;
  since = HUGE_VAL;
  for (const auto& [job, windows] : heads) {
    for (const std::optional<TimeRange>& range : ranges) {
      const WindowPair& pair = pairs.emplace_back(ChoosePair(query, range, windows, others));
      since = std::min(
          {since, pair.recent_range.since, shares_source ? pair.baseline_range.since : HUGE_VAL});
    }
  }
  if (pairs.empty()) return pairs;
  RETURN_IF_ERROR(MergeFrom(source, since, true, shares_source, is_wanted, pairs));
  if (!shares_source)
    RETURN_IF_ERROR(MergeFrom(query.baseline_source, -HUGE_VAL, false, true, is_wanted, pairs));
  return pairs;
}

}  // namespace graphtap
