#include "reader/summaries/totals.h"

#include <zstd.h>

#include "proto/wire.h"
#include "reader/summaries/summary_file.h"

namespace graphtap {
namespace {

using Stored = proto::SummaryTotals;

// These wrap around, so that any two numbers have a difference.
int64_t WrappingDifference(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
int64_t WrappingSum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

void StoreOutline(const Outline& outline, Stored::Outline& stored) {
  stored.set_shift(outline.shift());
  Cell before;
  for (const Cell& cell : outline.cells()) {
    stored.add_indices(WrappingDifference(cell.index, before.index));
    stored.add_steps(WrappingDifference(cell.step, before.step));
    stored.add_wall_times(cell.wall_time);
    stored.add_means(cell.mean);
    stored.add_minima(cell.min);
    stored.add_maxima(cell.max);
    stored.add_counts(cell.count);
    stored.add_nonfinite(cell.nonfinite);
    stored.add_remainders(cell.min_remainder);
    stored.add_remainders(cell.max_remainder);
    before = cell;
  }
}

bool LoadOutline(const Stored::Outline& stored, Outline& outline) {
  const int size = stored.indices_size();
  for (const int other : {stored.steps_size(), stored.wall_times_size(), stored.means_size(),
                          stored.minima_size(), stored.maxima_size(), stored.counts_size(),
                          stored.nonfinite_size(), stored.remainders_size() / 2}) {
    if (other != size) return false;
  }
  if (stored.shift() > 63 || static_cast<size_t>(size) > kMaxOutlineCells) return false;
  outline = Outline(static_cast<int>(stored.shift()));
  int64_t index = 0;
  int64_t step = 0;
  for (int i = 0; i < size; ++i) {
    index = WrappingSum(index, stored.indices(i));
    step = WrappingSum(step, stored.steps(i));
    const Cell cell{index << stored.shift(),
                    step,
                    stored.wall_times(i),
                    stored.means(i),
                    stored.minima(i),
                    stored.maxima(i),
                    stored.counts(i),
                    stored.nonfinite(i),
                    static_cast<int16_t>(stored.remainders(2 * i)),
                    static_cast<int16_t>(stored.remainders(2 * i + 1))};
    const bool is_sound =
        cell.count > cell.nonfinite ? cell.min <= cell.max : cell.count == cell.nonfinite;
    if (!is_sound || cell.count == 0 || cell.count > uint64_t{1} << 48) return false;
    outline.Add(cell);
  }
  return true;
}

void StorePoint(int64_t step, double wall_time, Number value, Stored::Point& stored) {
  stored.set_step(step);
  stored.set_wall_time(wall_time);
  stored.set_nearest(value.nearest);
  stored.set_remainder(value.remainder);
  stored.set_is_float32(value.is_float32);
}

Value LoadPoint(const Stored::Point& stored, Kind kind) {
  return {.wall_time = stored.wall_time(),
          .step = stored.step(),
          .kind = kind,
          .is_float32 = stored.is_float32(),
          .remainder = static_cast<int16_t>(stored.remainder()),
          .scalar = stored.nearest()};
}

void StoreSeries(const Series& series, Stored::Series& stored) {
  const TagSummary& summary = series.summary;
  if (summary.count == 0) return;
  stored.set_kind(static_cast<uint32_t>(summary.kind));
  stored.set_count(summary.count);
  ExtentToProto(summary.extent, *stored.mutable_extent());
  StorePoint(summary.last_step, summary.last_wall_time, summary.last_value,
             *stored.mutable_newest());
  stored.set_is_float32(series.is_float32);
  stored.set_is_rising(series.is_rising);
  stored.set_first_step_in_turn(series.steps_in_turn.first);
  stored.set_last_step_in_turn(series.steps_in_turn.last);
  StoreOutline(series.outline(Axis::kStep), *stored.mutable_by_step());
  StoreOutline(series.outline(Axis::kTime), *stored.mutable_by_time());
}

bool LoadSeries(const Stored::Series& stored, Series& series) {
  if (stored.kind() >= KindNames().size()) return false;
  const Value newest = LoadPoint(stored.newest(), static_cast<Kind>(stored.kind()));
  series.summary = {.kind = newest.kind,
                    .count = stored.count(),
                    .extent = ExtentFromProto(stored.extent()),
                    .last_step = newest.step,
                    .last_wall_time = newest.wall_time,
                    .last_value = newest.number()};
  series.is_float32 = stored.is_float32();
  series.is_rising = stored.is_rising();
  series.steps_in_turn = {stored.first_step_in_turn(), stored.last_step_in_turn()};
  return LoadOutline(stored.by_step(), series.outline(Axis::kStep)) &&
         LoadOutline(stored.by_time(), series.outline(Axis::kTime));
}

std::shared_ptr<FileDetail> LoadDetail(const Stored& stored, const proto::SummaryHead& head) {
  auto detail = std::make_shared<FileDetail>();
  if (stored.tags_size() != head.tags_size() || !LoadSeries(stored.failures(), detail->failures))
    return nullptr;
  for (int i = 0; i < stored.tags_size(); ++i) {
    const Stored::Tag& given = stored.tags(i);
    FileDetail::Tag& tag = detail->tags.emplace_back(FileDetail::Tag{head.tags(i).name()});
    if (!LoadSeries(given.series(), tag.series) || given.series().count() == 0) return nullptr;
    tag.stats = {.last = LoadPoint(given.last(), tag.series.summary.kind),
                 .last_text = given.last_text(),
                 .first_step = given.first_step(),
                 .count = given.series().count(),
                 .bytes = given.bytes()};
  }
  uint64_t begin = 0;
  for (const proto::SummaryHead::Block& block : head.blocks()) {
    detail->blocks.push_back({.begin = std::exchange(begin, block.end()),
                              .end = block.end(),
                              .extent = ExtentFromProto(block.extent()),
                              .contents = block.contents()});
  }
  return detail;
}

}  // namespace

std::string EncodeTotals(const RecordCounts& counts, const FileDetail& detail) {
  Stored stored;
  for (const auto& [name, stats, series] : detail.tags) {
    Stored::Tag& tag = *stored.add_tags();
    StoreSeries(series, *tag.mutable_series());
    tag.set_bytes(stats.bytes);
    tag.set_first_step(stats.first_step);
    StorePoint(stats.last.step, stats.last.wall_time, stats.last.number(), *tag.mutable_last());
    tag.set_last_text(stats.last_text);
  }
  StoreSeries(detail.failures, *stored.mutable_failures());
  counts.requests.ToProto(*stored.mutable_requests());
  stored.set_values(counts.values);
  stored.set_prints(counts.prints);
  stored.set_asserts(counts.asserts);
  stored.set_numerics(counts.numerics);
  stored.set_errors(counts.errors);
  stored.set_dropped(counts.dropped);
  stored.set_nonfinite_scalars(counts.nonfinite_scalars);

  const std::string plain = stored.SerializeAsString();
  if (plain.size() > kMaxSummaryRecordBytes / 2) return "";
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), ZSTD_CLEVEL_DEFAULT);
  packed.resize(ZSTD_isError(size) == 0 ? size : 0);
  return packed;
}

std::shared_ptr<const FileTotals> DecodeTotals(absl::string_view bytes,
                                               const proto::SummaryHead& head) {
  // The two results that mean an error are also over this limit.
  const uint64_t size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > kMaxSummaryRecordBytes / 2) return nullptr;
  std::string plain(size, '\0');
  Stored stored;
  if (ZSTD_decompress(plain.data(), size, bytes.data(), bytes.size()) != size ||
      !ParseMessage(plain, stored)) {
    return nullptr;
  }
  std::shared_ptr<FileDetail> detail = LoadDetail(stored, head);
  if (detail == nullptr) return nullptr;
  return std::make_shared<FileTotals>(
      FileTotals{.record_bytes = head.file().end(),
                 .counts = {.values = stored.values(),
                            .prints = stored.prints(),
                            .asserts = stored.asserts(),
                            .numerics = stored.numerics(),
                            .errors = stored.errors(),
                            .dropped = stored.dropped(),
                            .nonfinite_scalars = stored.nonfinite_scalars(),
                            .requests = RequestCounts::FromProto(stored.requests())},
                 .detail = std::move(detail)});
}

}  // namespace graphtap
