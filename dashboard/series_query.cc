#include "dashboard/series_query.h"

#include <bit>

#include "base/status.h"
#include "dashboard/block_reader.h"

namespace graphtap {
namespace {

// Failures are marks to click, so there is one for several pixels.
constexpr int kFailureShift = 4;

// A copy of what the index has of one series.
struct Source {
  Kind kind = Kind::kOther;
  Outline outline;
  std::vector<Block> blocks;
};

struct RunSources {
  Trace trace;
  Source points;
  Source failures;
};

std::vector<Block> FindBlocks(const RunIndex& run, uint64_t bit, size_t axis,
                              const Interval& range) {
  std::vector<Block> blocks;
  for (const Block& block : run.blocks) {
    if ((block.contents & bit) == 0 || block.extent[axis].Within(range).is_empty()) continue;
    // As one, they take fewer and larger reads.
    if (!blocks.empty() && blocks.back().file == block.file && blocks.back().end == block.begin) {
      blocks.back().end = block.end;
    } else {
      blocks.push_back(block);
    }
  }
  return blocks;
}

absl::StatusOr<std::vector<RunSources>> Gather(const LogIndex& index, const SeriesQuery& query,
                                               Interval& extent) {
  const auto axis = static_cast<size_t>(query.axis);
  std::vector<RunSources> all;
  for (const auto& [name, run] : index.runs) {
    if (!query.runs.empty() && std::ranges::count(query.runs, name) == 0) continue;
    const std::optional<size_t> found = run.series.IndexOf(query.tag);
    if (!found) continue;
    if (all.size() == kMaxRunsInAQuery)
      return InvalidArgument("over ", kMaxRunsInAQuery,
                             " runs have that tag; choose some with run=");
    const Series& series = run.series.entries()[*found].value;
    if (IsMessage(series.kind)) continue;
    extent.Include(series.extent[axis]);
    const auto copy = [&](const Series& from, uint64_t bit) {
      return Source{from.kind, from.outlines[axis].Part(query.range),
                    FindBlocks(run, bit, axis, query.range)};
    };
    all.push_back({{name, series.is_float32, series.kind == Kind::kScalar},
                   copy(series, BitOfTag(*found)),
                   copy(run.failures, kFailureBit)});
  }
  return all;
}

// The widest cells that still fit in a pixel.
int ShiftFor(const Interval& range, size_t width) {
  if (range.is_empty()) return 0;
  const uint64_t span = static_cast<uint64_t>(range.last) - static_cast<uint64_t>(range.first);
  return std::clamp(static_cast<int>(std::bit_width(span / width)) - 1, 0, 58);
}

absl::Status Scan(BlockReader& reader, const Source& source, const SeriesQuery& query,
                  const auto& is_wanted, const auto& take) {
  for (const Block& block : source.blocks) {
    RETURN_IF_ERROR(reader.Read(block, [&](const std::vector<Value>& values) {
      for (const Value& value : values) {
        if (!is_wanted(value)) continue;
        const int64_t place = query.axis == Axis::kStep ? value.step : ToMicros(value.wall_time);
        if (query.range.Holds(place))
          take(Cell::Of(place, value.step, value.wall_time, value.number()));
      }
    }));
  }
  return absl::OkStatus();
}

absl::Status FillPoints(BlockReader& reader, Source& source, const SeriesQuery& query, int shift,
                        Trace& trace) {
  Outline& outline = source.outline;
  const uint64_t count = outline.CountPoints();
  if (count == outline.cells().size() && count <= query.width) {
    trace.is_exact = true;
    std::ranges::copy_if(outline.cells(), std::back_inserter(trace.cells), [&](const Cell& cell) {
      return query.range.Holds(query.axis == Axis::kStep ? cell.step : ToMicros(cell.wall_time));
    });
    return absl::OkStatus();
  }
  if (outline.shift() > shift || count <= query.width) {
    outline = Outline(shift);
    reader.Expect(query.tag, source.kind);
    const auto is_wanted = [&](const Value& value) {
      return value.tag == query.tag && value.kind == source.kind;
    };
    RETURN_IF_ERROR(Scan(reader, source, query, is_wanted, [&](const Cell& point) {
      if (trace.cells.size() <= query.width) trace.cells.push_back(point);
      outline.Add(point);
    }));
    trace.is_exact = trace.cells.size() <= query.width;
    std::ranges::stable_sort(trace.cells, {}, &Cell::index);
    if (trace.is_exact) return absl::OkStatus();
  }
  outline.Widen(shift);
  trace.cells.assign(outline.cells().begin(), outline.cells().end());
  return absl::OkStatus();
}

absl::Status FillFailures(BlockReader& reader, Source& source, const SeriesQuery& query, int shift,
                          Trace& trace) {
  Outline& outline = source.outline;
  if (outline.shift() > shift && !outline.cells().empty()) {
    outline = Outline(shift);
    RETURN_IF_ERROR(Scan(reader, source, query, IsFailure, [&](const Cell& point) {
      if (outline.Add(point)) outline.Shrink(kMaxWidth);
    }));
  }
  outline.Widen(std::max(shift, outline.shift()));
  trace.failures.assign(outline.cells().begin(), outline.cells().end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Chart> QuerySeries(LiveLog& log, const SeriesQuery& query) {
  Interval extent;
  ASSIGN_OR_RETURN(std::vector<RunSources> runs, log.View([&](const LiveLog::State& state) {
    return Gather(state.index, query, extent);
  }));
  // An end that was given counts, even past the data, so that a pixel is as wide as the caller's.
  if (query.range.first != INT64_MIN) extent.first = query.range.first;
  if (query.range.last != INT64_MAX) extent.last = query.range.last;

  Chart chart{ShiftFor(extent, query.width)};
  const int failure_shift = ShiftFor(extent, std::max<size_t>(query.width >> kFailureShift, 1));
  BlockReader reader(log.options());
  for (auto& [trace, points, failures] : runs) {
    RETURN_IF_ERROR(FillPoints(reader, points, query, chart.shift, trace));
    RETURN_IF_ERROR(FillFailures(reader, failures, query, failure_shift, trace));
    chart.traces.push_back(std::move(trace));
  }
  return chart;
}

}  // namespace graphtap
