#include "dashboard/log_index.h"

#include <set>

#include "graphtap/proto/event.pb.h"
#include "proto/frame.h"
#include "proto/segment_name.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

// 24 MiB of cells, and 8 MiB of blocks. Past either, all of that kind get coarser.
constexpr size_t kMaxCells = 384'000;
constexpr size_t kMaxBlocks = 100'000;
constexpr size_t kFewestCells = 2;
constexpr size_t kMaxNotices = 100;
constexpr size_t kMaxTagBytes = 1024;

struct RequestFacts {
  int status = 0;
  double queue_seconds = 0;
  double run_seconds = 0;
};

// DecodeRequest would parse the payload as well, for each of a busy server's requests.
RequestFacts ReadRequestFacts(const Value& value) try {
  using proto::Request;
  RequestFacts facts;
  WireReader request = ReadWire(FindBytes(value.encoded, proto::TypedRecord::kRequestFieldNumber));
  while (request.next()) {
    if (request.tag_and_type() == VarintField(Request::kHttpStatusFieldNumber)) {
      facts.status = static_cast<int>(std::min(request.get_uint32(), 999U));
    } else if (request.tag_and_type() == VarintField(Request::kQueueNanosecondsFieldNumber)) {
      facts.queue_seconds = static_cast<double>(request.get_int64()) / 1e9;
    } else if (request.tag_and_type() == VarintField(Request::kRunNanosecondsFieldNumber)) {
      facts.run_seconds = static_cast<double>(request.get_int64()) / 1e9;
    } else {
      request.skip();
    }
  }
  return facts;
} catch (const protozero::exception&) {
  return {};
}

bool IsStepError(const Value& value) {
  return value.kind == Kind::kOther && value.encoding == Value::Encoding::kTypedRecord &&
         value.tag == "error";
}

bool TryToJoin(Block& block, const Block& next, uint64_t max_bytes) {
  if (block.file != next.file || next.begin < block.end || next.end - block.begin > max_bytes)
    return false;
  block.end = next.end;
  block.contents |= next.contents;
  for (const size_t axis : {0, 1}) block.extent[axis].Include(next.extent[axis]);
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

void ForEachSeries(RunIndex& run, const auto& visit) {
  visit(run.failures);
  for (auto& entry : run.series.entries()) visit(entry.value);
}

// Returns false unless the blocks that go are the start of a run that graphtap wrote.
bool ForgetFiles(RunIndex& run, const std::set<absl::string_view>& present) {
  const auto is_gone = [&](const Block& block) { return !present.contains(*block.file); };
  const auto is_segment = [](const Block& block) {
    return SegmentName::Parse(block.file->substr(block.file->rfind('/') + 1)).has_value();
  };
  const auto kept = std::ranges::find_if_not(run.blocks, is_gone);
  if (std::any_of(kept, run.blocks.end(), is_gone)) return false;
  if (kept == run.blocks.begin()) return true;
  if (kept == run.blocks.end() || !std::all_of(run.blocks.begin(), kept, is_segment)) return false;

  std::array<Interval, 2> extent;
  for (const Block& block : std::span(kept, run.blocks.end())) {
    for (const size_t axis : {0, 1}) extent[axis].Include(block.extent[axis]);
  }
  // Steps that start over are another run's, in the same directory.
  if (extent[0].first < std::prev(kept)->extent[0].first) return false;
  run.blocks.erase(run.blocks.begin(), kept);
  run.extent = extent;
  ForEachSeries(run, [&](Series& series) {
    for (const size_t axis : {0, 1}) {
      series.outlines[axis].DropBefore(extent[axis].first);
      series.extent[axis] = series.extent[axis].Within(extent[axis]);
    }
  });
  return true;
}

}  // namespace

bool IsFailure(const Value& value) {
  if (value.kind == Kind::kRequest) return ReadRequestFacts(value).status >= 500;
  return value.kind == Kind::kAssert || value.kind == Kind::kNumerics || IsStepError(value);
}

bool IsMessage(Kind kind) {
  return kind == Kind::kPrint || kind == Kind::kAssert || kind == Kind::kNumerics ||
         kind == Kind::kRequest || kind == Kind::kText || kind == Kind::kOther;
}

uint64_t BitOf(Kind kind) { return uint64_t{1} << static_cast<int>(kind); }

uint64_t BitOfTag(size_t series_index) { return kFailureBit << (1 + series_index % 48); }

void RecordCounts::Add(const Value& value) {
  ++values;
  if (value.encoding != Value::Encoding::kTypedRecord) return;
  prints += value.kind == Kind::kPrint ? 1 : 0;
  asserts += value.kind == Kind::kAssert ? 1 : 0;
  numerics += value.kind == Kind::kNumerics ? 1 : 0;
  errors += IsStepError(value) ? 1 : 0;
  dropped += value.dropped;
  if (value.kind != Kind::kRequest) return;
  const RequestFacts request = ReadRequestFacts(value);
  ++requests[request.status];
  if (request.run_seconds == 0) return;  // It was turned away.
  queue_times.Add(request.queue_seconds);
  run_times.Add(request.run_seconds);
}

void LogIndex::Add(const Batch& batch) {
  for (const Notice& notice : batch.notices) AddNotice(notice, batch.run);
  const std::vector<Record>& records = batch.records.records;
  if (records.empty()) return;
  Block block{.begin = records.front().offset,
              .end = records.back().offset + records.back().payload.size() + kFrameOverheadBytes};
  read_bytes += block.end - block.begin;
  RunIndex& run = runs[batch.run];
  run.version = ++version;
  if (batch.values.empty()) return;
  for (const Value& value : batch.values) AddValue(value, run, block);
  AddBlock(std::move(block), batch.file, run);
  if (cells_ > kMaxCells || new_blocks_ > kMaxBlocks / 10) KeepWithinBudget();
}

void LogIndex::AddValue(const Value& value, RunIndex& run, Block& block) {
  const int64_t micros = ToMicros(value.wall_time);
  block.extent[0].Include(value.step);
  block.extent[1].Include(micros);
  block.contents |= BitOf(value.kind);
  run.total.Add(value);
  if (value.encoding == Value::Encoding::kTypedRecord && IsFailure(value)) {
    block.contents |= kFailureBit;
    AddPoint(value, micros, /*is_charted=*/true, run.failures);
  }

  if (value.tag.size() > kMaxTagBytes ||
      (series_count >= kMaxSeries && !run.series.IndexOf(value.tag))) {
    ++values_left_out;
    return;
  }
  const size_t index = run.series.Find(value.tag);
  Series& series = run.series.entries()[index].value;
  if (series.count == 0) {
    series.kind = value.kind;
    ++series_count;
  }
  block.contents |= BitOfTag(index);
  // As in TensorBoard, a tag's first value says what it is.
  if (value.kind == series.kind) AddPoint(value, micros, !IsMessage(value.kind), series);
}

void LogIndex::AddPoint(const Value& value, int64_t micros, bool is_charted, Series& series) {
  ++series.count;
  series.is_float32 &= value.is_float32;
  // An older file can be read after a newer one, when it is mended or a second writer has it.
  if (value.step >= series.last_step || !(value.wall_time < series.last_wall_time)) {
    series.last_step = value.step;
    series.last_wall_time = value.wall_time;
    series.last_value = value.number();
  }
  series.version = version;
  for (const size_t axis : {0, 1}) {
    const int64_t place = axis == 0 ? value.step : micros;
    series.extent[axis].Include(place);
    Outline& outline = series.outlines[axis];
    if (!is_charted || !outline.Add(Cell::Of(place, value.step, value.wall_time, value.number())))
      continue;
    ++cells_;
    // Before its vector would double once more.
    if (const size_t size = outline.cells().size(); size >= max_cells_in_an_outline_) {
      outline.Shrink(std::max(max_cells_in_an_outline_ - 1, kFewestCells));
      cells_ -= size - outline.cells().size();
    }
  }
}

void LogIndex::AddBlock(Block block, const std::string& file, RunIndex& run) {
  for (const size_t axis : {0, 1}) run.extent[axis].Include(block.extent[axis]);
  const bool is_same_file = !run.blocks.empty() && *run.blocks.back().file == file;
  block.file = is_same_file ? run.blocks.back().file : std::make_shared<std::string>(file);
  if (is_same_file && TryToJoin(run.blocks.back(), block, block_bytes_)) return;
  run.blocks.push_back(std::move(block));
  ++new_blocks_;
}

void LogIndex::AddNotice(const Notice& notice, const std::string& run) {
  ++version;
  if (notice.type == Notice::Type::kDamage || notice.type == Notice::Type::kTooLarge)
    runs[run].damaged_bytes += notice.length;
  notices.push_back(notice);
  if (notices.size() > kMaxNotices) notices.pop_front();
}

void LogIndex::KeepWithinBudget() {
  // What is counted here is the cells in use, and a vector may have room for twice as many.
  while (cells_ > kMaxCells && max_cells_in_an_outline_ > kFewestCells) {
    max_cells_in_an_outline_ /= 2;
    cells_ = 0;
    for (auto& [name, run] : runs) {
      ForEachSeries(run, [&](Series& series) {
        for (Outline& outline : series.outlines) {
          outline.Shrink(std::max(max_cells_in_an_outline_ - 1, kFewestCells));
          cells_ += outline.cells().size();
        }
      });
    }
  }
  new_blocks_ = 0;
  size_t blocks = 0;
  for (const auto& [name, run] : runs) blocks += run.blocks.size();
  if (blocks <= kMaxBlocks || block_bytes_ >= kMaxRecordBytes) return;
  block_bytes_ *= 2;
  for (auto& [name, run] : runs) JoinBlocks(run.blocks, block_bytes_);
}

bool LogIndex::Reconcile(const LogListing& listing) {
  std::set<absl::string_view> present;
  std::set<absl::string_view> present_runs;
  listed_bytes = 0;
  for (const LogRun& listed : listing.runs) {
    present_runs.insert(listed.name);
    const auto [entry, is_new] = runs.try_emplace(listed.name);
    RunIndex& run = entry->second;
    if (is_new) run.version = ++version;
    run.files = listed.files.size();
    run.disk_bytes = 0;
    for (const LogFile& file : listed.files) {
      present.insert(file.relative_path);
      run.disk_bytes += file.disk_bytes;
      listed_bytes += file.bytes;
    }
  }
  if (!listing.notices.empty()) return true;  // What could not be listed may still be there.

  cells_ = 0;
  for (auto& [name, run] : runs) {
    if (!present_runs.contains(name) || !ForgetFiles(run, present)) return false;
    ForEachSeries(run, [&](const Series& series) {
      cells_ += series.outlines[0].cells().size() + series.outlines[1].cells().size();
    });
  }
  return true;
}

}  // namespace graphtap
