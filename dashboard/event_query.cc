#include "dashboard/event_query.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "base/units.h"
#include "dashboard/block_reader.h"
#include "reader/events/event_decoder.h"
#include "reader/events/matcher.h"

namespace graphtap {
namespace {

constexpr size_t kMaxPageBytes = 16 * kMiB;
constexpr absl::Duration kMaxPageTime = absl::Seconds(2);

struct RunBlocks {
  std::string name;
  std::vector<std::pair<std::string, Kind>> tags;
  std::vector<Block> blocks;
};

// The bits of the tags that pass, or all bits. `tags` gets their kinds.
uint64_t FindTags(const RunIndex& run, const Filter& filter, Matcher& tag_matcher,
                  RunBlocks& found) {
  const auto& entries = run.series.entries();
  if (filter.tags.empty()) {
    // Only a plain tensor can be taken for something else, such as a scalar.
    for (const auto& [tag, series] : entries) {
      if (series.kind == Kind::kTensor) found.tags.emplace_back(tag, series.kind);
    }
    return UINT64_MAX;
  }
  uint64_t bits = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    std::vector<Value> probe = {{.tag = entries[i].name}};
    tag_matcher.Apply(probe);
    if (probe.empty()) continue;
    bits |= BitOfTag(i);
    found.tags.emplace_back(entries[i].name, entries[i].value.kind);
  }
  return bits;
}

std::vector<RunBlocks> FindCandidates(const LogIndex& index, const EventQuery& query) {
  const Filter& filter = query.filter;
  Matcher names = Matcher::Create({.runs = filter.runs, .tags = filter.tags}).value();
  uint64_t kinds = filter.kinds.empty() ? UINT64_MAX : 0;
  for (const Kind kind : filter.kinds) kinds |= BitOf(kind);
  const Interval steps = {filter.min_step, filter.max_step};
  Interval times = {ToMicros(filter.min_wall_time), ToMicros(filter.max_wall_time)};
  if (query.after) {
    times = times.Within(query.is_newest_first ? Interval{INT64_MIN, query.after->micros}
                                               : Interval{query.after->micros, INT64_MAX});
  }

  std::vector<RunBlocks> runs;
  for (const auto& [name, run] : index.runs) {
    if (!names.WantsRun(name)) continue;
    RunBlocks& found = runs.emplace_back(RunBlocks{name});
    const uint64_t tags =
        FindTags(run, filter, names, found) | (index.values_left_out > 0 ? UINT64_MAX : 0);
    std::ranges::copy_if(run.blocks, std::back_inserter(found.blocks), [&](const Block& block) {
      return (block.contents & kinds) != 0 && (block.contents & tags) != 0 &&
             (!query.only_failures || (block.contents & kFailureBit) != 0) &&
             !block.extent[0].Within(steps).is_empty() && !block.extent[1].Within(times).is_empty();
    });
  }
  return runs;
}

// Keeps the events that come first, in the query's order.
class PageFiller {
 public:
  explicit PageFiller(const EventQuery& query)
      : query_(query), kept_(Order{query.is_newest_first}) {}

  // The earliest place, in that order, that a block can have.
  EventPlace StartOf(const Block& block) const {
    return {query_.is_newest_first ? block.extent[1].last + 1 : block.extent[1].first};
  }

  bool ComesBefore(const EventPlace& a, const EventPlace& b) const {
    return kept_.key_comp()(a, b);
  }
  bool HasRoomFor(const EventPlace& place) const { return !cut_ || ComesBefore(place, *cut_); }
  bool IsNew(const EventPlace& place) const {
    return !query_.after || ComesBefore(*query_.after, place);
  }

  void Add(const std::string& run, const std::string& file, std::span<const Value> values) {
    for (size_t i = 0; i < values.size(); ++i) {
      const Value& value = values[query_.is_newest_first ? values.size() - 1 - i : i];
      if (query_.only_failures && !IsFailure(value)) continue;
      EventPlace place = EventPlace::Of(file, value);
      if (!IsNew(place) || !HasRoomFor(place)) continue;
      Batch& copy = kept_[std::move(place)];
      copy.run = run;
      copy.file = file;
      CopyValue(value, copy);
      bytes_ += value.record.size();
      while (kept_.size() > query_.limit || (bytes_ > kMaxPageBytes && kept_.size() > 1)) {
        const auto last = kept_.extract(std::prev(kept_.end()));
        bytes_ -= last.mapped().values[0].record.size();
        cut_ = last.key();
      }
    }
  }

  // Nothing from `unread` on has been looked at.
  EventPage Finish(const std::optional<EventPlace>& unread) {
    EventPage page;
    for (auto& [place, batch] : kept_) {
      if (unread && !ComesBefore(place, *unread)) break;
      page.events.push_back(std::move(batch));
      if (cut_) page.next = place;
    }
    if (unread) page.next = unread;
    return page;
  }

 private:
  struct Order {
    bool operator()(const EventPlace& a, const EventPlace& b) const {
      return is_reversed ? b < a : a < b;
    }
    bool is_reversed;
  };

  const EventQuery& query_;
  std::map<EventPlace, Batch, Order> kept_;
  size_t bytes_ = 0;
  std::optional<EventPlace> cut_;  // The first that did not fit.
};

}  // namespace

EventPlace EventPlace::Of(const std::string& file, const Value& value) {
  return {ToMicros(value.wall_time), file, value.offset,
          value.encoded.empty()
              ? 0
              : static_cast<uint64_t>(value.encoded.data() - value.record.data())};
}

absl::StatusOr<EventPlace> EventPlace::Parse(absl::string_view cursor) {
  const std::vector<absl::string_view> parts = absl::StrSplit(cursor, '.');
  EventPlace place;
  if (parts.size() == 4 && absl::SimpleAtoi(parts[0], &place.micros) &&
      absl::WebSafeBase64Unescape(parts[1], &place.file) &&
      absl::SimpleAtoi(parts[2], &place.offset) && absl::SimpleAtoi(parts[3], &place.within))
    return place;
  return InvalidArgument("must be a cursor from an earlier reply");
}

std::string EventPlace::ToCursor() const {
  return absl::StrCat(micros, ".", absl::WebSafeBase64Escape(file), ".", offset, ".", within);
}

absl::StatusOr<EventPage> QueryEvents(LiveLog& log, const EventQuery& query) {
  ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(query.filter));
  const std::vector<RunBlocks> runs =
      log.View([&](const LiveLog::State& state) { return FindCandidates(state.index, query); });
  PageFiller page(query);
  std::vector<std::pair<const RunBlocks*, const Block*>> order;
  for (const RunBlocks& run : runs) {
    for (const Block& block : run.blocks) order.emplace_back(&run, &block);
  }
  std::ranges::stable_sort(order, [&](const auto& a, const auto& b) {
    return page.ComesBefore(page.StartOf(*a.second), page.StartOf(*b.second));
  });

  const absl::Duration deadline = SystemClock().Elapsed() + kMaxPageTime;
  std::optional<BlockReader> reader;
  const RunBlocks* last_run = nullptr;
  for (const auto& turn : order) {
    const RunBlocks& run = *turn.first;
    const Block& block = *turn.second;
    const EventPlace start = page.StartOf(block);
    if (!page.HasRoomFor(start)) break;
    // Only where the next page would get further than this one.
    if (SystemClock().Elapsed() > deadline && page.IsNew(start)) return page.Finish(start);
    if (std::exchange(last_run, &run) != &run) {
      reader.emplace(log.options());
      for (const auto& [tag, kind] : run.tags) reader->Expect(tag, kind);
    }
    RETURN_IF_ERROR(reader->Read(block, [&](std::vector<Value>& values) {
      matcher.Apply(values);
      page.Add(run.name, *block.file, values);
    }));
  }
  return page.Finish(std::nullopt);
}

std::string EscapePattern(absl::string_view name) {
  return absl::StrReplaceAll(name, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

}  // namespace graphtap
