#include "graphtap/reader/tag_stats.h"

#include "base/name_table.h"
#include "base/status.h"
#include "graphtap/reader/matcher.h"
#include "reader/index/index_data.h"

namespace graphtap {
namespace {

class TagCounter {
 public:
  void Add(const Value& value) {
    stats_.Add(value);
    if (value.kind == Kind::kScalar &&
        outline_.Add(Cell::Of(value.step, value.step, value.wall_time, value.number()))) {
      outline_.Shrink(kMaxTagMeans);
    }
  }

  void Add(const FileDetail::Tag& tag) {
    stats_.Append(tag.stats);
    if (tag.stats.last.kind != Kind::kScalar) return;
    outline_.Merge(tag.series.outline(Axis::kStep));
    outline_.Shrink(kMaxTagMeans);
  }

  TagStats Finish() {
    for (const Cell& cell : outline_.cells())
      stats_.means.push_back(cell.nonfinite > 0 ? NAN : cell.mean);
    return std::move(stats_);
  }

 private:
  TagStats stats_;
  Outline outline_;
};

}  // namespace

void TagStats::Add(const Value& value) {
  constexpr size_t kMaxTextBytes = 200;
  if (count == 0) first_step = value.step;
  ++count;
  bytes += value.encoded.size();
  last.wall_time = value.wall_time;
  last.step = value.step;
  last.kind = value.kind;
  last.is_float32 = value.is_float32;
  last.remainder = value.remainder;
  last.scalar = value.scalar;
  last_text.assign(value.text.data(), std::min(value.text.size(), kMaxTextBytes));
}

void TagStats::Append(const TagStats& later) {
  if (count == 0) first_step = later.first_step;
  count += later.count;
  bytes += later.bytes;
  last = later.last;
  last_text = later.last_text;
}

absl::StatusOr<std::map<std::string, TagStats>> CountTags(
    const LogRun& run, ReadOptions options, absl::FunctionRef<void(const Batch&)> on_batch) {
  ASSIGN_OR_RETURN(Matcher matcher,
                   Matcher::Create({.tags = options.filter.tags, .kinds = options.filter.kinds}));
  options.takes_totals = [](const TotalsOffer&) { return true; };
  NameTable<TagCounter> counters;
  RETURN_IF_ERROR(ReadRun(run, options, [&](const Batch& batch) {
    on_batch(batch);
    for (const Value& value : batch.values) counters[value.tag].Add(value);
    if (batch.totals == nullptr) return absl::OkStatus();
    for (const FileDetail::Tag& tag : batch.totals->detail->tags) {
      if (matcher.Wants({.kind = tag.stats.last.kind, .tag = tag.name}))
        counters[tag.name].Add(tag);
    }
    return absl::OkStatus();
  }));
  std::map<std::string, TagStats> all;
  for (auto& [tag, counter] : counters.entries()) all[tag] = counter.Finish();
  return all;
}

}  // namespace graphtap
