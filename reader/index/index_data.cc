#include "reader/index/index_data.h"

#include <set>

#include "proto/frame.h"
#include "proto/segment_name.h"

namespace graphtap {
namespace {

// These allow 24 MiB of cells and 8 MiB of blocks. Past a limit, all cells or all blocks get
// coarser.
constexpr size_t kMaxCells = 384'000;
constexpr size_t kMaxBlocks = 100'000;
constexpr size_t kMaxSeries = 100'000;
constexpr size_t kMaxNotedCounts = 1'000'000;
constexpr size_t kFewestCells = 2;
constexpr size_t kMaxNotices = 100;

bool TryToJoin(Block& block, const Block& next, uint64_t max_bytes) {
  if (block.file != next.file || next.begin < block.end || next.end - block.begin > max_bytes)
    return false;
  block.end = next.end;
  block.contents |= next.contents;
  block.extent.Include(next.extent);
  return true;
}

void JoinBlocks(std::vector<Block>& blocks, uint64_t max_bytes) {
  std::vector<Block> joined;
  for (Block& block : blocks) {
    if (joined.empty() || !TryToJoin(joined.back(), block, max_bytes))
      joined.push_back(std::move(block));
  }
  blocks = std::move(joined);
}

// An older file can be read after a newer one, if it was repaired or a second writer has it.
void SetLastIfNewer(int64_t step, double wall_time, Number value, TagSummary& summary) {
  if (step < summary.last_step && wall_time < summary.last_wall_time) return;
  summary.last_step = step;
  summary.last_wall_time = wall_time;
  summary.last_value = value;
}

void ForEachSeries(RunIndex& run, const auto& visit) {
  visit(run.failures);
  for (auto& entry : run.series.entries()) visit(entry.value);
}

void Subtract(const RunSummary& gone, RunSummary& run) {
  for (const auto count : {&RunSummary::values, &RunSummary::prints, &RunSummary::requests,
                           &RunSummary::failures, &RunSummary::dropped, &RunSummary::damaged_bytes})
    run.*count -= std::min(run.*count, gone.*count);
}

// Leaves only the counts from `first_file` on. Returns false if they were too many to note.
bool ForgetCounts(RunIndex& run, const std::string& first_file,
                  const std::set<absl::string_view>& present) {
  const auto found = run.counts_before.find(first_file);
  if (found == run.counts_before.end()) return false;
  const CountsBefore gone = found->second;
  std::erase_if(run.counts_before, [&](const auto& file) { return !present.contains(file.first); });
  Subtract(gone.run, run.summary);
  run.failures.summary.count -= gone.run.failures;
  for (size_t i = 0; i < gone.by_series.size(); ++i)
    run.series.entries()[i].value.summary.count -= gone.by_series[i];
  for (auto& [file, before] : run.counts_before) {
    Subtract(gone.run, before.run);
    for (size_t i = 0; i < std::min(gone.by_series.size(), before.by_series.size()); ++i)
      before.by_series[i] -= std::min(before.by_series[i], gone.by_series[i]);
  }
  return true;
}

// Removes what came from files that are not `present`. That is possible only for the first segments
// of a run that graphtap wrote. For any other file it returns false, because an outline cannot tell
// that file's points from the rest.
bool ForgetFiles(RunIndex& run, const std::set<absl::string_view>& present) {
  const auto is_gone = [&](const Block& block) { return !present.contains(*block.file); };
  const auto is_segment = [](const Block& block) {
    return SegmentName::Parse(block.file->substr(block.file->rfind('/') + 1)).has_value();
  };
  const auto kept = std::ranges::find_if_not(run.blocks, is_gone);
  if (std::any_of(kept, run.blocks.end(), is_gone)) return false;
  if (kept == run.blocks.begin()) return true;
  if (kept == run.blocks.end() || !std::all_of(run.blocks.begin(), kept, is_segment)) return false;

  AxisRanges extent;
  for (const Block& block : std::span(kept, run.blocks.end())) {
    extent.Include(block.extent);
  }
  // Steps that start over are another run's, in the same directory.
  if (extent.steps.first < std::prev(kept)->extent.steps.first) return false;
  if (!ForgetCounts(run, *kept->file, present)) return false;
  run.blocks.erase(run.blocks.begin(), kept);
  run.summary.extent = extent;
  ForEachSeries(run, [&](Series& series) {
    for (const Axis axis : kAxes) {
      series.outline(axis).DropBefore(extent[axis].first);
      series.summary.extent[axis] = series.summary.extent[axis].Intersect(extent[axis]);
    }
  });
  return true;
}

}  // namespace

void IndexData::NoteCountsBefore(const std::string& file, RunIndex& run) {
  if (noted_counts_ > kMaxNotedCounts || run.counts_before.contains(file)) return;
  CountsBefore& before = run.counts_before[file];
  before.run = run.summary;
  before.run.failures = run.failures.summary.count;
  for (const auto& entry : run.series.entries())
    before.by_series.push_back(entry.value.summary.count);
  noted_counts_ += before.by_series.size();
}

void IndexData::Add(const Batch& batch) {
  if (batch.totals != nullptr || !batch.records.records.empty())
    NoteCountsBefore(batch.file, runs[batch.run]);
  for (const Notice& notice : batch.notices) AddNotice(notice, batch.run);
  if (batch.totals != nullptr) return AddTotals(*batch.totals, batch.file, runs[batch.run]);
  const std::vector<Record>& records = batch.records.records;
  if (records.empty()) return;
  Block block{.begin = records.front().offset,
              .end = records.back().offset + records.back().payload.size() + kFrameOverheadBytes};
  status.read_bytes += block.end - block.begin;
  RunIndex& run = runs[batch.run];
  run.version = ++status.version;
  if (batch.values.empty()) return;
  for (const Value& value : batch.values) AddValue(value, run, block);
  AddBlock(std::move(block), batch.file, run);
  if (cell_count_ > kMaxCells || new_blocks_ > kMaxBlocks / 10) KeepWithinBudget();
}

void IndexData::AddTotals(const FileTotals& totals, const std::string& file, RunIndex& run) {
  status.read_bytes += totals.record_bytes;
  run.version = ++status.version;
  run.summary.values += totals.counts.values;
  run.summary.prints += totals.counts.prints;
  run.summary.requests += totals.counts.requests.Total();
  run.summary.dropped += totals.counts.dropped;

  const FileDetail& detail = *totals.detail;
  MergeSeries(detail.failures, run.failures);
  std::array<uint64_t, kTagBits> bits_in_run{};
  for (size_t i = 0; i < detail.tags.size(); ++i) {
    const auto& [name, stats, later] = detail.tags[i];
    const std::optional<size_t> index = FindSeries(name, later.summary.kind, run);
    if (!index) {
      status.values_left_out += stats.count;
      continue;
    }
    bits_in_run[i % kTagBits] |= BitOfTag(*index);
    Series& series = run.series.entries()[*index].value;
    if (later.summary.kind == series.summary.kind) MergeSeries(later, series);
  }
  for (const Block& in_file : detail.blocks) {
    Block block = in_file;
    block.contents &= BitOfTag(0) - 1;
    for (size_t i = 0; i < kTagBits; ++i) {
      if ((in_file.contents & BitOfTag(i)) != 0) block.contents |= bits_in_run[i];
    }
    if (block.contents != 0) AddBlock(std::move(block), file, run);
  }
  if (cell_count_ > kMaxCells || new_blocks_ > kMaxBlocks / 10) KeepWithinBudget();
}

// Returns the index of the tag's series, which it adds if need be, or nothing past the limits.
inline std::optional<size_t> IndexData::FindSeries(absl::string_view tag, Kind kind,
                                                   RunIndex& run) {
  if (tag.size() > kMaxIndexedTagBytes || (series_count_ >= kMaxSeries && !run.series.IndexOf(tag)))
    return std::nullopt;
  const size_t index = run.series.Find(tag);
  // As in TensorBoard, a tag's first value says what it is.
  if (Series& series = run.series.entries()[index].value; series.version == 0) {
    series.version = status.version;
    series.summary.kind = kind;
    ++series_count_;
  }
  return index;
}

void IndexData::MergeSeries(const Series& later, Series& series) {
  const TagSummary& added = later.summary;
  if (added.count == 0) return;
  series.summary.count += added.count;
  series.is_float32 &= later.is_float32;
  series.is_rising &= later.is_rising && later.steps_in_turn.first > series.steps_in_turn.last;
  series.steps_in_turn.Include(later.steps_in_turn);
  SetLastIfNewer(added.last_step, added.last_wall_time, added.last_value, series.summary);
  series.version = status.version;
  series.summary.extent.Include(added.extent);
  for (const Axis axis : kAxes) {
    Outline& outline = series.outline(axis);
    cell_count_ -= outline.cells().size();
    outline.Merge(later.outline(axis));
    cell_count_ += outline.cells().size();
    LimitCells(outline);
  }
}

// Shrinking at this size keeps the outline's vector from doubling once more.
void IndexData::LimitCells(Outline& outline) {
  const size_t size = outline.cells().size();
  if (size < max_cells_in_an_outline_) return;
  outline.Shrink(std::max(max_cells_in_an_outline_ - 1, kFewestCells));
  cell_count_ -= size - outline.cells().size();
}

void IndexData::AddValue(const Value& value, RunIndex& run, Block& block) {
  const int64_t micros = ToMicros(value.wall_time);
  block.extent.Include({{value.step, value.step}, {micros, micros}});
  block.contents |= BitOfKind(value.kind);
  ++run.summary.values;
  if (value.encoding == Value::Encoding::kTypedRecord) {
    if (value.kind == Kind::kPrint) ++run.summary.prints;
    if (value.kind == Kind::kRequest) ++run.summary.requests;
    run.summary.dropped += value.dropped;
  }
  if (IsFailure(value)) {
    block.contents |= kFailureBit;
    AddPoint(value, micros, /*is_charted=*/true, run.failures);
  }

  const std::optional<size_t> index = FindSeries(value.tag, value.kind, run);
  if (!index) {
    ++status.values_left_out;
    return;
  }
  Series& series = run.series.entries()[*index].value;
  block.contents |= BitOfTag(*index);
  if (value.kind == series.summary.kind) AddPoint(value, micros, !IsMessage(value.kind), series);
}

void IndexData::AddPoint(const Value& value, int64_t micros, bool is_charted, Series& series) {
  ++series.summary.count;
  series.is_float32 &= value.is_float32;
  if (!value.is_out_of_turn) {
    series.is_rising &= value.step > series.steps_in_turn.last;
    series.steps_in_turn.Include({value.step, value.step});
  }
  SetLastIfNewer(value.step, value.wall_time, value.number(), series.summary);
  series.version = status.version;
  for (const Axis axis : kAxes) {
    const int64_t position = axis == Axis::kStep ? value.step : micros;
    series.summary.extent[axis].Include({position, position});
    Outline& outline = series.outline(axis);
    if (!is_charted ||
        !outline.Add(Cell::Of(position, value.step, value.wall_time, value.number())))
      continue;
    ++cell_count_;
    LimitCells(outline);
  }
}

void IndexData::AddBlock(Block block, const std::string& file, RunIndex& run) {
  run.summary.extent.Include(block.extent);
  const bool is_same_file = !run.blocks.empty() && *run.blocks.back().file == file;
  block.file = is_same_file ? run.blocks.back().file : std::make_shared<std::string>(file);
  if (is_same_file && TryToJoin(run.blocks.back(), block, max_block_bytes_)) return;
  run.blocks.push_back(std::move(block));
  ++new_blocks_;
}

void IndexData::AddNotice(const Notice& notice, const std::string& run) {
  ++status.version;
  if (notice.type == Notice::Type::kDamage || notice.type == Notice::Type::kTooLarge)
    runs[run].summary.damaged_bytes += notice.length;
  status.notices.push_back(notice);
  if (status.notices.size() > kMaxNotices) status.notices.pop_front();
}

void IndexData::KeepWithinBudget() {
  // What is counted here is the cells in use, and a vector may have room for twice as many.
  while (cell_count_ > kMaxCells && max_cells_in_an_outline_ > kFewestCells) {
    max_cells_in_an_outline_ /= 2;
    cell_count_ = 0;
    for (auto& [name, run] : runs) {
      ForEachSeries(run, [&](Series& series) {
        for (Outline& outline : series.outlines) {
          outline.Shrink(std::max(max_cells_in_an_outline_ - 1, kFewestCells));
          cell_count_ += outline.cells().size();
        }
      });
    }
  }
  new_blocks_ = 0;
  size_t blocks = 0;
  for (const auto& [name, run] : runs) blocks += run.blocks.size();
  if (blocks <= kMaxBlocks || max_block_bytes_ >= kMaxRecordBytes) return;
  max_block_bytes_ *= 2;
  for (auto& [name, run] : runs) JoinBlocks(run.blocks, max_block_bytes_);
}

bool IndexData::Reconcile(const LogListing& listing) {
  std::set<absl::string_view> present;
  std::set<absl::string_view> present_runs;
  status.listed_bytes = 0;
  for (const LogRun& listed : listing.runs) {
    present_runs.insert(listed.name);
    const auto [entry, is_new] = runs.try_emplace(listed.name);
    RunIndex& run = entry->second;
    if (is_new) run.version = ++status.version;
    run.summary.files = listed.files.size();
    run.summary.disk_bytes = 0;
    for (const LogFile& file : listed.files) {
      present.insert(file.relative_path);
      run.summary.disk_bytes += file.disk_bytes;
      status.listed_bytes += file.bytes;
    }
  }
  if (!listing.notices.empty()) return true;  // What could not be listed may still be there.

  cell_count_ = 0;
  noted_counts_ = 0;
  for (auto& [name, run] : runs) {
    if (!present_runs.contains(name) || !ForgetFiles(run, present)) return false;
    for (const auto& [file, before] : run.counts_before) noted_counts_ += before.by_series.size();
    ForEachSeries(run, [&](const Series& series) {
      cell_count_ += series.outlines[0].cells().size() + series.outlines[1].cells().size();
    });
  }
  return true;
}

}  // namespace graphtap
