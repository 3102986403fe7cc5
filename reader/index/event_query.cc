#include "reader/index/event_query.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/reader/matcher.h"
#include "reader/index/block_reader.h"
#include "reader/runs/directory.h"
#include "reader/summaries/segment_summary.h"

namespace graphtap {
namespace {

constexpr size_t kMaxPageBytes = 16 * kMiB;
constexpr absl::Duration kMaxPageTime = absl::Seconds(2);

// The blocks of one run that may hold what a query asks for.
struct RunBlocks {
  std::string name;
  std::vector<std::pair<std::string, Kind>>
      tags;  // The kinds that a reader of the blocks must be told.
  std::vector<Block> blocks;
};

// Returns the bits of the tags that pass the filter, and adds their kinds to `found.tags`.
uint64_t FindTags(const RunIndex& run, const Filter& filter, Matcher& tag_matcher,
                  RunBlocks& found) {
  const auto& entries = run.series.entries();
  if (filter.tags.empty()) {
    // Only a plain tensor can be taken for something else, such as a scalar.
    for (const auto& [tag, series] : entries) {
      if (series.summary.kind == Kind::kTensor) found.tags.emplace_back(tag, series.summary.kind);
    }
    return UINT64_MAX;
  }
  uint64_t bits = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!tag_matcher.Wants({.tag = entries[i].name})) continue;
    bits |= BitOfTag(i);
    found.tags.emplace_back(entries[i].name, entries[i].value.summary.kind);
  }
  return bits;
}

std::vector<RunBlocks> FindCandidates(const IndexData& index, const EventQuery& query) {
  const Filter& filter = query.filter;
  Matcher names = Matcher::Create({.runs = filter.runs, .tags = filter.tags}).value();
  uint64_t kinds = filter.kinds.empty() ? UINT64_MAX : 0;
  for (const Kind kind : filter.kinds) kinds |= BitOfKind(kind);
  const AxisRange steps = {filter.min_step, filter.max_step};
  AxisRange times = {ToMicros(filter.min_wall_time), ToMicros(filter.max_wall_time)};
  if (query.after) {
    times = times.Intersect(query.is_newest_first ? AxisRange{INT64_MIN, query.after->micros}
                                                  : AxisRange{query.after->micros, INT64_MAX});
  }

  std::vector<RunBlocks> runs;
  for (const auto& [name, run] : index.runs) {
    if (!names.WantsRun(name)) continue;
    RunBlocks& found = runs.emplace_back(RunBlocks{name});
    uint64_t tags = FindTags(run, filter, names, found);
    if (index.status.values_left_out > 0) tags = UINT64_MAX;  // A tag that was left out has no bit.
    std::ranges::copy_if(run.blocks, std::back_inserter(found.blocks), [&](const Block& block) {
      return (block.contents & kinds) != 0 && (block.contents & tags) != 0 &&
             (!filter.only_failures || (block.contents & kFailureBit) != 0) &&
             block.extent.steps.Overlaps(steps) && block.extent.micros.Overlaps(times);
    });
  }
  return runs;
}

// Keeps the events that come first, in the query's order.
class PageFiller {
 public:
  explicit PageFiller(const EventQuery& query)
      : query_(query), kept_(Order{query.is_newest_first}) {}

  // Returns a position that no value of the block comes before, in the query's order.
  EventPosition StartOf(const Block& block) const {
    return {query_.is_newest_first ? block.extent.micros.last + 1 : block.extent.micros.first};
  }

  bool ComesBefore(const EventPosition& a, const EventPosition& b) const {
    return kept_.key_comp()(a, b);
  }
  bool HasRoomFor(const EventPosition& position) const {
    return !first_left_out_ || ComesBefore(position, *first_left_out_);
  }
  bool IsNew(const EventPosition& position) const {
    return !query_.after || ComesBefore(*query_.after, position);
  }

  void Add(const std::string& run, const std::string& file, std::span<const Value> values) {
    for (size_t i = 0; i < values.size(); ++i) {
      const Value& value = values[query_.is_newest_first ? values.size() - 1 - i : i];
      EventPosition position = EventPosition::Of(file, value);
      if (!IsNew(position) || !HasRoomFor(position)) continue;
      Batch& copy = kept_[std::move(position)];
      copy.run = run;
      copy.file = file;
      CopyValue(value, copy);
      bytes_ += value.record.size();
      while (kept_.size() > query_.limit || (bytes_ > kMaxPageBytes && kept_.size() > 1)) {
        const auto last = kept_.extract(std::prev(kept_.end()));
        bytes_ -= last.mapped().values[0].record.size();
        first_left_out_ = last.key();
      }
    }
  }

  // If the query ran out of time, `unread` is the position from which nothing has been looked at.
  EventPage Finish(const std::optional<EventPosition>& unread) {
    EventPage page;
    for (auto& [position, batch] : kept_) {
      if (unread && !ComesBefore(position, *unread)) break;
      page.events.push_back(std::move(batch));
      if (first_left_out_) page.next = position;
    }
    if (unread) page.next = unread;
    return page;
  }

 private:
  struct Order {
    bool operator()(const EventPosition& a, const EventPosition& b) const {
      return is_reversed ? b < a : a < b;
    }
    bool is_reversed;
  };

  const EventQuery& query_;
  std::map<EventPosition, Batch, Order> kept_;
  size_t bytes_ = 0;
  std::optional<EventPosition> first_left_out_;  // The first event that did not fit.
};

// The index knows nothing of requests, so a search for some asks each file's summary where to look.
class RequestPlaces {
 public:
  // `matcher`, `files` and `places` must outlive this.
  RequestPlaces(Matcher* matcher, const std::string& path, FileSystem* files,
                const SummaryPlaces* places)
      : matcher_(*matcher),
        files_(*files),
        places_(*places),
        root_(RunLocation::Root(path, *files).directory) {}

  bool MayBeIn(const std::string& run, const Block& block) {
    const Filter& filter = matcher_.filter();
    if (!filter.NamesRequests() && !filter.AsksAboutReplies()) return true;
    const auto [entry, is_new] = ranges_.try_emplace(block.file.get());
    if (is_new) {
      const auto summary = SegmentSummary::Open(JoinPath(root_, *block.file), files_, places_);
      if (summary != nullptr) entry->second = summary->FindRanges(matcher_, run);
    }
    return !entry->second || std::ranges::any_of(*entry->second, [&](const ByteRange& range) {
      return range.begin < block.end && block.begin < range.end;
    });
  }

 private:
  Matcher& matcher_;
  FileSystem& files_;
  const SummaryPlaces& places_;
  const std::string root_;
  std::map<const std::string*, std::optional<std::vector<ByteRange>>> ranges_;  // By Block::file.
};

class PreparedEvents final : public PreparedQuery<EventPage> {
 public:
  PreparedEvents(const IndexData& index, EventQuery query)
      : query_(std::move(query)), runs_(FindCandidates(index, query_)) {}

  absl::StatusOr<EventPage> Run(const std::string& path, FileSystem& files) override {
    ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(query_.filter));
    PageFiller page(query_);
    const std::vector<Candidate> candidates = SortBlocks(page);
    const absl::Duration deadline = SystemClock().Elapsed() + kMaxPageTime;
    RequestPlaces requests(&matcher, path, &files, &query_.summaries);
    std::optional<BlockReader> reader;
    const RunBlocks* last_run = nullptr;
    for (const Candidate& candidate : candidates) {
      const RunBlocks& run = *candidate.run;
      const Block& block = *candidate.block;
      const EventPosition start = page.StartOf(block);
      if (!page.HasRoomFor(start)) break;
      // A page that is out of time may end only where the next would get further than it did.
      if (SystemClock().Elapsed() > deadline && page.IsNew(start)) return page.Finish(start);
      if (!requests.MayBeIn(run.name, block)) continue;
      if (&run != last_run) {
        last_run = &run;
        reader.emplace(path, files);
        for (const auto& [tag, kind] : run.tags) reader->SetKind(tag, kind);
      }
      RETURN_IF_ERROR(reader->Read(block, [&](std::vector<Value>& values) {
        matcher.Apply(values, run.name);
        page.Add(run.name, *block.file, values);
      }));
    }
    return page.Finish(std::nullopt);
  }

 private:
  struct Candidate {
    const RunBlocks* run;
    const Block* block;
  };

  // Returns the blocks of all the runs, in the query's order.
  std::vector<Candidate> SortBlocks(const PageFiller& page) const {
    std::vector<Candidate> candidates;
    for (const RunBlocks& run : runs_) {
      for (const Block& block : run.blocks) candidates.push_back({&run, &block});
    }
    std::ranges::stable_sort(candidates, [&](const Candidate& a, const Candidate& b) {
      return page.ComesBefore(page.StartOf(*a.block), page.StartOf(*b.block));
    });
    return candidates;
  }

  const EventQuery query_;
  const std::vector<RunBlocks> runs_;
};

}  // namespace

EventPosition EventPosition::Of(const std::string& file, const Value& value) {
  EventPosition position{ToMicros(value.wall_time), file, value.offset};
  if (!value.encoded.empty())
    position.offset_in_record = value.encoded.data() - value.record.data();
  return position;
}

absl::StatusOr<EventPosition> EventPosition::Parse(absl::string_view cursor) {
  const std::vector<absl::string_view> parts = absl::StrSplit(cursor, '.');
  EventPosition position;
  if (parts.size() == 4 && absl::SimpleAtoi(parts[0], &position.micros) &&
      absl::WebSafeBase64Unescape(parts[1], &position.file) &&
      absl::SimpleAtoi(parts[2], &position.record_offset) &&
      absl::SimpleAtoi(parts[3], &position.offset_in_record))
    return position;
  return InvalidArgument("must be a cursor from an earlier reply");
}

std::string EventPosition::ToCursor() const {
  return absl::StrCat(micros, ".", absl::WebSafeBase64Escape(file), ".", record_offset, ".",
                      offset_in_record);
}

std::unique_ptr<PreparedQuery<EventPage>> PrepareEventQuery(const IndexData& index,
                                                            EventQuery query) {
  return std::make_unique<PreparedEvents>(index, std::move(query));
}

}  // namespace graphtap
