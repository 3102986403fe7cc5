#include "reader/index/chart_query.h"

#include <bit>

#include "base/status.h"
#include "reader/index/block_reader.h"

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
  SeriesPart values;
  SeriesPart failures;
};

// `bit` is the series' bit in Block::contents.
SeriesPart CopyPart(const RunIndex& run, const Series& series, uint64_t bit,
                    const ChartQuery& query) {
  SeriesPart part{series.outline(query.axis).Part(query.range), series.summary.extent[query.axis]};
  std::ranges::copy_if(run.blocks, std::back_inserter(part.blocks), [&](const Block& block) {
    return (block.contents & bit) != 0 && block.extent[query.axis].Overlaps(query.range);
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
      runs_.push_back({name, series.summary.kind, series.is_float32,
                       CopyPart(run, series, BitOfTag(*found), query_),
                       CopyPart(run, run.failures, kFailureBit, query_)});
    }
    return absl::OkStatus();
  }

  // Reads the blocks, and calls `take` with a cell for each wanted value in `range`.
  absl::Status Scan(BlockReader& reader, std::span<const Block> blocks, const AxisRange& range,
                    const auto& is_wanted, const auto& take) const {
    for (const Block& block : JoinBlocksIn(blocks, query_.axis, range)) {
      RETURN_IF_ERROR(reader.Read(block, [&](const std::vector<Value>& values) {
        for (const Value& value : values) {
          if (!is_wanted(value)) continue;
          const int64_t position = PositionOn(query_.axis, value.step, value.wall_time);
          if (range.Contains(position))
            take(Cell::Of(position, value.step, value.wall_time, value.number()));
        }
      }));
    }
    return absl::OkStatus();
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
    if (outline.shift() <= shift) RETURN_IF_ERROR(TrimEnds(reader, run.values, is_wanted));
    const uint64_t count = outline.CountPoints();
    const bool may_be_exact = count <= query_.width;
    std::vector<Cell> exact;
    if (may_be_exact && count == outline.cells().size()) {
      // Each cell holds one value, so the files have nothing to add.
      std::ranges::copy_if(outline.cells(), std::back_inserter(exact), [&](const Cell& cell) {
        return query_.range.Contains(PositionOn(query_.axis, cell.step, cell.wall_time));
      });
      series.is_exact = true;
    } else if (may_be_exact || outline.shift() > shift) {
      // The outline is too coarse, so a finer one is made from the files.
      outline = Outline(shift);
      RETURN_IF_ERROR(
          Scan(reader, run.values.blocks, query_.range, is_wanted, [&](const Cell& point) {
            if (exact.size() <= query_.width) exact.push_back(point);
            outline.Add(point);
          }));
      std::ranges::stable_sort(exact, {}, &Cell::index);
      series.is_exact = exact.size() <= query_.width;
    }
    if (series.is_exact) {
      series.points = ToPoints(exact, run.is_float32);
    } else {
      outline.Widen(shift);
      series.points = ToPoints(outline.cells(), run.is_float32);
    }
    return absl::OkStatus();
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
