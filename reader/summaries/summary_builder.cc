#include "reader/summaries/summary_builder.h"

#include <set>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/reader/contents.h"
#include "proto/archive.h"
#include "proto/frame.h"
#include "reader/events/event_decoder.h"
#include "reader/runs/first_values.h"
#include "reader/runs/read_history.h"
#include "reader/summaries/key_filter.h"
#include "reader/summaries/summary_file.h"
#include "reader/summaries/totals.h"

namespace graphtap {
namespace {

// Past these, a file is irregular.
constexpr size_t kMaxSummarizedTags = 10'000;
constexpr size_t kMaxRepliesInABlock = 256;

// A segment of the usual size has 64 blocks, whose numbers then take six bits in the key filter.
uint64_t ChooseBlockBytes(uint64_t file_bytes) {
  return std::max(std::clamp(file_bytes / 64 + 1, 64 * kKiB, kMiB),
                  file_bytes / (kMaxSummaryBlocks - 1) + 1);
}

// Thins the outlines to about a quarter of a percent of the file. Returns the number of cells that
// they were thinned to, or 0 if none had more.
size_t ThinOutlines(uint64_t file_bytes, FileDetail& detail) {
  constexpr uint64_t kFileBytesForACell = 400 * 25;
  constexpr size_t kFewestTimeCells = 8;
  const uint64_t charted = std::ranges::count_if(
      detail.tags, [](const FileDetail::Tag& tag) { return !IsMessage(tag.series.summary.kind); });
  const size_t share = file_bytes / kFileBytesForACell / (kAxes.size() * (charted + 1));
  const size_t step_cells = std::max(share, kMaxTagMeans);
  bool has_thinned = false;
  const auto thin = [&](Outline& outline, size_t cells) {
    has_thinned |= outline.cells().size() > cells;
    outline.Shrink(cells);
  };
  for (FileDetail::Tag& tag : detail.tags) {
    // The steps at which a page offers images and histograms come from their outlines.
    if (tag.series.summary.kind == Kind::kScalar) thin(tag.series.outline(Axis::kStep), step_cells);
    thin(tag.series.outline(Axis::kTime), std::max(share, kFewestTimeCells));
  }
  // A chart needs far fewer of these, so thinning them does not count.
  for (Outline& outline : detail.failures.outlines) outline.Shrink(step_cells);
  return has_thinned ? step_cells : 0;
}

// What is known of the block that is being read.
struct OpenBlock {
  AxisRanges extent;
  uint64_t contents = 0;
  std::string min_id;
  std::string max_id;
  std::set<ReplyClass> replies;
  double max_request_seconds = -HUGE_VAL;
};

class SummaryBuilder {
 public:
  SummaryBuilder(const std::string& path, const FileInfo& info, FileSystem* files)
      : info_(info),
        block_bytes_(ChooseBlockBytes(info.size)),
        first_values_(RunLocation{DirectoryOfFile(path)}, files) {
    decoder_.has_unread_past = true;
    decoder_.find_first_kind = [this](absl::string_view tag) {
      const Kind kind = first_values_(tag).value_or(Kind::kTensor);
      if (kind != Kind::kTensor) inherited_.emplace(tag);
      return kind;
    };
  }

  uint64_t block_bytes() const { return block_bytes_; }

  // Decodes the batch's records, and takes them in.
  void Add(Batch& batch) {
    history_.Add(batch.records.records);
    if (is_irregular_) return;
    DecodeRecords(decoder_, batch);
    is_irregular_ = !batch.notices.empty();
    index_.Add(batch);
    for (const Value& value : batch.values) AddValue(value);
    is_irregular_ |= tags_.entries().size() > kMaxSummarizedTags ||
                     index_.status.values_left_out > 0 ||
                     block_.replies.size() > kMaxRepliesInABlock;
    if (history_.end() - closed_until_ >= block_bytes_) CloseBlock();
  }

  // `path` is empty unless the summary should name it.
  std::string Finish(const std::string& path) {
    if (is_irregular_) head_.Clear();
    head_.set_format_version(kSummaryFormatVersion);
    head_.set_path(path);
    head_.set_is_irregular(is_irregular_);
    proto::Cursor::File& file = *head_.mutable_file();
    history_.Save(file);
    file.set_identity(info_.identity);
    file.set_size(info_.size);
    file.set_modified_unix_nanos(absl::ToUnixNanos(info_.modified));
    std::string rest;
    if (!is_irregular_) {
      if (history_.end() > closed_until_) CloseBlock();
      DescribeTags();
      rest = TakeTotals();
      head_.set_totals_bytes(static_cast<uint32_t>(rest.size()));
      keys_.Finish(head_, rest);
    }
    return Frame(head_.SerializeAsString()) + rest;
  }

 private:
  void AddValue(const Value& value) {
    counts_.Add(value);
    const size_t tag = tags_.Find(value.tag);
    tags_.entries()[tag].value.Add(value);
    // A time that is NaN passes every filter, and has no place in a range.
    is_irregular_ |= std::isnan(value.wall_time);
    const int64_t micros = ToMicros(value.wall_time);
    block_.extent.Include({{value.step, value.step}, {micros, micros}});
    block_.contents |= BitOfKind(value.kind) | BitOfTag(tag) | (IsFailure(value) ? kFailureBit : 0);
    if (const std::optional<RequestOutcome> request = DecodeRequestOutcome(value)) {
      block_.replies.insert(*request);
      block_.max_request_seconds = std::max(block_.max_request_seconds, request->seconds());
    }
    if (value.request_id.empty()) return;
    AddId(value.request_id);
    for (const absl::string_view id : DecodeBatch(value)) AddId(id);
    for (const RequestContext& context : DecodeContexts(value)) {
      if (!context.trace_id.empty())
        keys_.AddKey(KeyOfTrace(context.trace_id), head_.blocks_size());
      for (const auto& [name, text] : context.headers)
        keys_.AddKey(KeyOfHeader(name, text), head_.blocks_size());
    }
  }

  void AddId(absl::string_view id) {
    keys_.AddId(id, head_.blocks_size());
    const absl::string_view start = id.substr(0, kMaxIdBoundBytes);
    if (block_.max_id.empty() || start < block_.min_id) block_.min_id = std::string(start);
    if (start > block_.max_id) block_.max_id.assign(start.data(), start.size());
  }

  void CloseBlock() {
    closed_until_ = history_.end();
    const OpenBlock block = std::exchange(block_, {});
    proto::SummaryHead::Block& stored = *head_.add_blocks();
    stored.set_end(closed_until_);
    if (block.contents != 0) ExtentToProto(block.extent, *stored.mutable_extent());
    stored.set_contents(block.contents);
    stored.set_min_id(block.min_id);
    stored.set_max_id(block.max_id);
    for (const ReplyClass& reply : block.replies) reply.ToProto(*stored.add_replies());
    if (!block.replies.empty()) stored.set_max_request_seconds(block.max_request_seconds);
  }

  void DescribeTags() {
    for (const auto& [name, stats] : tags_.entries()) {
      proto::SummaryHead::Tag& tag = *head_.add_tags();
      tag.set_name(name);
      if (const std::optional<size_t> known = decoder_.kinds.IndexOf(name))
        tag.set_summary_kind(static_cast<uint32_t>(decoder_.kinds.entries()[*known].value));
      tag.set_is_kind_inherited(inherited_.contains(name));
    }
  }

  // Returns the framed totals, or "" if readers had better add the values up themselves.
  std::string TakeTotals() {
    constexpr uint64_t kFileBytesForAByte = 50;
    RunIndex& run = index_.runs[""];
    FileDetail detail{.failures = std::move(run.failures)};
    for (auto& [name, stats] : tags_.entries()) {
      Series& series = run.series[name];
      // A tag has values of several kinds, which a filter could part.
      if (series.summary.count != stats.count) return "";
      detail.tags.push_back({name, std::move(stats), std::move(series)});
    }
    head_.set_outline_cells(static_cast<uint32_t>(ThinOutlines(info_.size, detail)));
    const std::string totals = EncodeTotals(counts_, detail);
    return totals.empty() || totals.size() > info_.size / kFileBytesForAByte ? "" : Frame(totals);
  }

  const FileInfo info_;
  const uint64_t block_bytes_;
  FirstValues first_values_;
  SummaryDecoder decoder_;
  std::set<std::string> inherited_;  // The tags whose kinds `first_values_` gave.
  bool is_irregular_ = false;

  ReadHistory history_;
  proto::SummaryHead head_;  // It has the blocks that are closed.
  uint64_t closed_until_ = 0;
  OpenBlock block_;
  KeyFilterBuilder keys_;

  IndexData index_;
  NameTable<TagStats> tags_;
  RecordCounts counts_;
};

}  // namespace

absl::StatusOr<std::string> BuildSummary(RecordFile& file, const std::string& path,
                                         bool is_for_cache, const SummarizeOptions& options) {
  SummaryBuilder builder(path, file.info(), options.files);
  // A block ends with a batch.
  file.Seek(0, std::min<uint64_t>(builder.block_bytes() / 4, RecordReaderOptions().batch_bytes));
  Batch batch;
  batch.file = path;
  do {
    if (options.is_cancelled && options.is_cancelled()) return absl::CancelledError("cancelled");
    batch.Clear();
    RETURN_IF_ERROR(file.Read(batch.records));
    builder.Add(batch);
  } while (!batch.records.end && file.offset() <= file.info().size);

  ASSIGN_OR_RETURN(const FileInfo now, StatSegment(*options.files, path));
  if (now != file.info()) return absl::AbortedError(path + " is still being written");
  return builder.Finish(is_for_cache ? CanonicalPath(path) : "");
}

}  // namespace graphtap
