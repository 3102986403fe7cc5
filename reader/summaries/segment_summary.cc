#include "reader/summaries/segment_summary.h"

#include <array>
#include <numeric>

#include "proto/archive.h"
#include "proto/frame.h"
#include "proto/segment_name.h"
#include "proto/wire.h"
#include "reader/summaries/block_selection.h"
#include "reader/summaries/summary_file.h"
#include "reader/summaries/totals.h"

namespace graphtap {

std::unique_ptr<SegmentSummary> SegmentSummary::Open(const std::string& path, FileSystem& files,
                                                     const SummaryPlaces& places) {
  if (!places.is_enabled) return nullptr;
  std::unique_ptr<SegmentSummary> summary;
  if (const std::optional<std::string> beside = SummaryPathOf(path))
    summary = OpenAt(*beside, path, files);
  if (summary == nullptr && !places.cache.empty())
    summary = OpenAt(CachedSummaryPath(places.cache, path), path, files);
  return summary != nullptr && !summary->head_.is_irregular() ? std::move(summary) : nullptr;
}

std::unique_ptr<SegmentSummary> SegmentSummary::OpenAt(const std::string& summary_path,
                                                       const std::string& path, FileSystem& files) {
  auto file = files.OpenForReading(summary_path);
  std::unique_ptr<SegmentSummary> summary = file.ok() ? Parse(*std::move(file)) : nullptr;
  return summary != nullptr && summary->Fits(path, files) ? std::move(summary) : nullptr;
}

std::unique_ptr<SegmentSummary> SegmentSummary::Parse(std::unique_ptr<ReadableFile> file) {
  std::unique_ptr<SegmentSummary> summary(new SegmentSummary(std::move(file)));
  ReadableFile& contents = *summary->file_;
  summary->bytes_ = contents.Stat().value_or(FileInfo()).size;
  std::array<char, kFrameHeaderBytes> start{};
  if (!contents.Read(0, start).ok()) return nullptr;
  const std::optional<uint64_t> length = CheckedLength(start.data());
  if (!length || *length > summary->bytes_) return nullptr;
  summary->head_bytes_ = *length + kFrameOverheadBytes;
  const std::optional<std::string> head = ReadSummaryRecord(contents, 0, summary->head_bytes_);
  if (!head || !ParseMessage(*head, summary->head_) || !summary->IsHeadSound()) return nullptr;
  return summary;
}

bool SegmentSummary::IsHeadSound() const {
  const auto& pages = head_.keys().page_bytes();
  const proto::Cursor::File& file = head_.file();
  if (head_.format_version() != kSummaryFormatVersion ||
      std::accumulate(pages.begin(), pages.end(), head_bytes_ + head_.totals_bytes()) != bytes_ ||
      static_cast<size_t>(head_.blocks_size()) > kMaxSummaryBlocks || file.start() != 0 ||
      file.end() > file.size()) {
    return false;
  }
  uint64_t end = 0;
  for (const proto::SummaryHead::Block& block : head_.blocks()) {
    if (block.end() <= std::exchange(end, block.end())) return false;
  }
  return end == (head_.is_irregular() ? 0 : file.end()) &&
         std::ranges::all_of(head_.tags(), [](const proto::SummaryHead::Tag& tag) {
           return tag.summary_kind() < KindNames().size();
         });
}

// The file that was summarised must not have been written to since. A copy of it has another time
// and identity, so it is known by its size and by the checksum of its last record.
bool SegmentSummary::Fits(const std::string& path, FileSystem& files) {
  const proto::Cursor::File& then = head_.file();
  const absl::StatusOr<FileInfo> now = StatSegment(files, path);
  if (!now.ok() || now->size != then.size()) return false;
  file_info_ = *now;
  if (now->identity == then.identity())
    return absl::ToUnixNanos(now->modified) == then.modified_unix_nanos();
  if (then.end() < kFrameOverheadBytes) return head_.is_irregular();
  const auto copy = OpenSegment(files, path);
  std::array<char, kFrameFooterBytes> footer{};
  return copy.ok() && (*copy)->Read(then.end() - footer.size(), footer).ok() &&
         Load<uint32_t>(footer.data()) == then.last_footer();
}

bool SegmentSummary::AgreesWith(const SummaryDecoder& decoder) const {
  return std::ranges::all_of(head_.tags(), [&](const proto::SummaryHead::Tag& tag) {
    if (!tag.has_summary_kind()) return true;
    const std::optional<size_t> known = decoder.kinds.IndexOf(tag.name());
    if (!known) return !tag.is_kind_inherited();
    return decoder.kinds.entries()[*known].value == static_cast<Kind>(tag.summary_kind());
  });
}

void SegmentSummary::TeachKinds(SummaryDecoder& decoder) const {
  for (const proto::SummaryHead::Tag& tag : head_.tags()) {
    if (tag.has_summary_kind()) decoder.kinds[tag.name()] = static_cast<Kind>(tag.summary_kind());
  }
}

std::optional<std::vector<ByteRange>> SegmentSummary::FindRanges(Matcher& matcher,
                                                                 absl::string_view run) const {
  const std::vector<bool> is_wanted = SelectBlocks(head_, keys(), matcher, run);
  std::vector<ByteRange> ranges;
  for (int i = 0; i < head_.blocks_size(); ++i) {
    if (!is_wanted[i]) continue;
    if (i == 0 || !is_wanted[i - 1]) ranges.push_back({i == 0 ? 0 : head_.blocks(i - 1).end()});
    ranges.back().end = head_.blocks(i).end();
  }
  if (ranges.size() == 1 && ranges[0].begin == 0 && ranges[0].end == head_.file().end())
    return std::nullopt;
  return ranges;
}

bool SegmentSummary::HasTotalsFor(const Filter& filter) const {
  const Filter coarse{.runs = filter.runs,
                      .tags = filter.tags,
                      .kinds = filter.kinds,
                      .min_step = filter.min_step,
                      .max_step = filter.max_step,
                      .min_wall_time = filter.min_wall_time,
                      .max_wall_time = filter.max_wall_time};
  if (head_.totals_bytes() == 0 || filter != coarse) return false;
  // Times are rounded to microseconds, so one at the very end of the range could be on either side.
  return std::ranges::all_of(head_.blocks(), [&](const proto::SummaryHead::Block& block) {
    const proto::Extent& extent = block.extent();
    return !block.has_extent() ||
           (extent.min_step() >= filter.min_step && extent.max_step() <= filter.max_step &&
            extent.min_micros() > ToMicros(filter.min_wall_time) &&
            extent.max_micros() < ToMicros(filter.max_wall_time));
  });
}

bool SegmentSummary::SuitsChartsOf(size_t files) const {
  return head_.outline_cells() == 0 || head_.outline_cells() * files >= kMaxOutlineCells;
}

std::shared_ptr<const FileTotals> SegmentSummary::ReadTotals() const {
  const std::optional<std::string> bytes =
      ReadSummaryRecord(*file_, head_bytes_, head_.totals_bytes());
  return bytes ? DecodeTotals(*bytes, head_) : nullptr;
}

bool SegmentSummary::IsIntact() const {
  return (head_.totals_bytes() == 0 || ReadTotals() != nullptr) && keys().IsIntact();
}

}  // namespace graphtap
