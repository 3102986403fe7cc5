#include "reader/index/chart_query.h"

#include <bit>

#include "base/status.h"
#include "reader/index/block_reader.h"
#include "reader/index/chart_lines.h"

namespace graphtap {
namespace {

// Failures are drawn as marks to click, which need more room than a pixel.
constexpr size_t kPixelsPerFailure = 16;

// A copy of what the index has of one series within the query's range.
struct SeriesPart {
  Outline outline;
  AxisRange extent;  // Of the whole series.
  std::vector<Block> blocks;
};

struct RunPart {
  std::string name;
  Kind kind = Kind::kOther;
  bool is_float32 = false;
  bool has_attempts = false;
  AxisRange needed;  // What must be read, to give the points in the query's range.
  SeriesPart values;
  SeriesPart failures;
};

// `bit` is the series' bit in Block::contents.
SeriesPart CopyPart(const RunIndex& run, const Series& series, uint64_t bit,
                    const ChartQuery& query, const AxisRange& needed) {
  SeriesPart part{series.outline(query.axis).Part(query.range), series.summary.extent[query.axis]};
  std::ranges::copy_if(run.blocks, std::back_inserter(part.blocks), [&](const Block& block) {
    return (block.contents & bit) != 0 && block.extent[query.axis].Overlaps(needed);
  });
  return part;
}

// Returns the blocks that touch `range`. Adjacent ones are joined, to take fewer and larger reads.
std::vector<Block> JoinBlocksIn(std::span<const Block> blocks, Axis axis, const AxisRange& range) {
  std::vector<Block> joined;
  for (const Block& block : blocks) {
    if (!block.extent[axis].Overlaps(range)) continue;
    if (!joined.empty() && joined.back().file == block.file && joined.back().end == block.begin) {
      joined.back().end = block.end;
    } else {
      joined.push_back(block);
    }
  }
  return joined;
}

// Returns the shift of the widest cells that still fit in a pixel.
int ShiftFor(const AxisRange& range, size_t width) {
  if (range.is_empty()) return 0;
  const uint64_t span = static_cast<uint64_t>(range.last) - static_cast<uint64_t>(range.first);
  return std::clamp(static_cast<int>(std::bit_width(span / width)) - 1, 0, 58);
}

std::vector<ChartPoint> ToPoints(std::span<const Cell> cells, bool is_float32) {
  std::vector<ChartPoint> points;
  points.reserve(cells.size());
  for (const Cell& cell : cells) points.push_back(cell.ToPoint(is_float32));
  return points;
}

class PreparedChart final : public PreparedQuery<Chart> {
 public:
  PreparedChart(const IndexData& index, ChartQuery query) : query_(std::move(query)) {
    status_ = CopyRuns(index);
    // An end that was given counts, even past the data, so that a pixel is as wide as the caller's.
    if (query_.range.first != INT64_MIN) extent_.first = query_.range.first;
    if (query_.range.last != INT64_MAX) extent_.last = query_.range.last;
  }

  absl::StatusOr<Chart> Run(const std::string& path, FileSystem& files) override {
    RETURN_IF_ERROR(status_);
    const int shift = ShiftFor(extent_, query_.width);
    const int failure_shift =
        ShiftFor(extent_, std::max<size_t>(query_.width / kPixelsPerFailure, 1));
    Chart chart{.bucket_width = int64_t{1} << shift};
    BlockReader reader(path, files);
    for (RunPart& run : runs_) {
      ChartSeries series{.run = run.name, .is_scalar = run.kind == Kind::kScalar};
      RETURN_IF_ERROR(FillPoints(reader, run, shift, series));
      RETURN_IF_ERROR(FillFailures(reader, run.failures, failure_shift, series));
      chart.series.push_back(std::move(series));
    }
    return chart;
  }

 private:
  absl::Status CopyRuns(const IndexData& index) {
    if (query_.width < 1 || query_.width > kMaxChartWidth)
      return InvalidArgument("the width of a chart must be from 1 to ", kMaxChartWidth);
    if (query_.smoothing && !(*query_.smoothing >= 0 && *query_.smoothing < 1))
      return InvalidArgument("smoothing: must be at least 0, and less than 1");
    for (const auto& [name, run] : index.runs) {
      if (!query_.runs.empty() && std::ranges::count(query_.runs, name) == 0) continue;
      const std::optional<size_t> found = run.series.IndexOf(query_.tag);
      if (!found) continue;
      if (runs_.size() == kMaxRunsInAChart) {
        return InvalidArgument("over ", kMaxRunsInAChart,
                               " runs have that tag; choose some with run=");
      }
      const Series& series = run.series.entries()[*found].value;
      if (IsMessage(series.summary.kind)) continue;
      extent_.Include(series.summary.extent[query_.axis]);
      const bool has_attempts =
          !series.is_rising && query_.axis == Axis::kStep && series.summary.kind == Kind::kScalar;
      AxisRange needed = has_attempts ? AxisRange::All() : query_.range;
      if (query_.smoothing) needed.first = INT64_MIN;
      runs_.push_back({name, series.summary.kind, series.is_float32, has_attempts, needed,
                       CopyPart(run, series, BitOfTag(*found), query_, needed),
                       CopyPart(run, run.failures, kFailureBit, query_, query_.range)});
    }
    return absl::OkStatus();
  }

  // Reads the blocks that touch `range`, and calls `take` with each wanted value in them.
  absl::Status ReadValues(BlockReader& reader, std::span<const Block> blocks,
                          const AxisRange& range, const auto& is_wanted, const auto& take) const {
    for (const Block& block : JoinBlocksIn(blocks, query_.axis, range)) {
      RETURN_IF_ERROR(reader.Read(block, [&](const std::vector<Value>& values) {
        for (const Value& value : values) {
          if (is_wanted(value)) take(value);
        }
      }));
    }
    return absl::OkStatus();
  }

  // Calls `take` with a cell for each wanted value in `range`.
  absl::Status Scan(BlockReader& reader, std::span<const Block> blocks, const AxisRange& range,
                    const auto& is_wanted, const auto& take) const {
    return ReadValues(reader, blocks, range, is_wanted, [&](const Value& value) {
      const int64_t position = PositionOn(query_.axis, value.step, value.wall_time);
      if (range.Contains(position))
        take(Cell::Of(position, value.step, value.wall_time, value.number()));
    });
  }

  // The cells at the ends of the range may also hold values from outside it, so they are made again
  // from the files. Otherwise a chart would depend on how wide the index's cells happen to be.
  absl::Status TrimEnds(BlockReader& reader, SeriesPart& part, const auto& is_wanted) const {
    for (const int64_t end : {query_.range.first, query_.range.last}) {
      const AxisRange cell = part.outline.CellAround(end).Intersect(part.extent);
      const bool is_inside = query_.range.Contains(cell.first) && query_.range.Contains(cell.last);
      if (cell.is_empty() || is_inside || !part.outline.Remove(end)) continue;
      RETURN_IF_ERROR(Scan(reader, part.blocks, cell.Intersect(query_.range), is_wanted,
                           [&](const Cell& point) { part.outline.Add(point); }));
    }
    return absl::OkStatus();
  }

  absl::Status FillPoints(BlockReader& reader, RunPart& run, int shift, ChartSeries& series) const {
    reader.SetKind(query_.tag, run.kind);
    const auto is_wanted = [&](const Value& value) {
      return value.tag == query_.tag && value.kind == run.kind;
    };
    Outline& outline = run.values.outline;
    if (!run.has_attempts && !query_.smoothing) {
      if (outline.shift() <= shift) RETURN_IF_ERROR(TrimEnds(reader, run.values, is_wanted));
      if (FillFromOutline(run, shift, series)) return absl::OkStatus();
    }
    ChartLines lines(&query_, shift);
    if (run.has_attempts) {
      RETURN_IF_ERROR(ReadValues(reader, run.values.blocks, run.needed, is_wanted,
                                 [&](const Value& value) { lines.Learn(value); }));
    }
    RETURN_IF_ERROR(ReadValues(reader, run.values.blocks, run.needed, is_wanted,
                               [&](const Value& value) { lines.Add(value); }));
    lines.Finish(run.is_float32, series);
    return absl::OkStatus();
  }

  // Returns false if the outline is too coarse.
  bool FillFromOutline(RunPart& run, int shift, ChartSeries& series) const {
    Outline& outline = run.values.outline;
    const uint64_t count = outline.CountPoints();
    if (count > query_.width) {
      if (outline.shift() > shift) return false;
      outline.Widen(shift);
      series.points = ToPoints(outline.cells(), run.is_float32);
      return true;
    }
    if (count != outline.cells().size()) return false;
    // Each cell holds one value, so the files have nothing to add.
    for (const Cell& cell : outline.cells()) {
      if (query_.range.Contains(PositionOn(query_.axis, cell.step, cell.wall_time)))
        series.points.push_back(cell.ToPoint(run.is_float32));
    }
    series.is_exact = true;
    return true;
  }

  absl::Status FillFailures(BlockReader& reader, SeriesPart& failures, int shift,
                            ChartSeries& series) const {
    Outline& outline = failures.outline;
    if (outline.shift() > shift && !outline.cells().empty()) {
      outline = Outline(shift);
      RETURN_IF_ERROR(
          Scan(reader, failures.blocks, query_.range, IsFailure, [&](const Cell& point) {
            if (outline.Add(point)) outline.Shrink(kMaxChartWidth);
          }));
    } else {
      RETURN_IF_ERROR(TrimEnds(reader, failures, IsFailure));
    }
    outline.Widen(std::max(shift, outline.shift()));
    series.failures = ToPoints(outline.cells(), /*is_float32=*/false);
    return absl::OkStatus();
  }

  const ChartQuery query_;
  absl::Status status_;
  std::vector<RunPart> runs_;
  AxisRange extent_;  // What the chart's width stands for.
};

}  // namespace

std::unique_ptr<PreparedQuery<Chart>> PrepareChartQuery(const IndexData& index, ChartQuery query) {
  return std::make_unique<PreparedChart>(index, std::move(query));
}

}  // namespace graphtap
