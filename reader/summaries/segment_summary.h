#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graphtap/proto/segment_summary.pb.h"
#include "graphtap/reader/log_reader.h"
#include "graphtap/reader/matcher.h"
#include "reader/events/summary_decoder.h"
#include "reader/records/byte_range.h"
#include "reader/summaries/key_filter.h"

namespace graphtap {

// The summary of one file, open for questions. It is only an aid, so nothing here is an error: a
// caller that gets no answer reads the file. It reads only the parts of itself that a question
// needs, and checks each as it does. Not thread-safe.
class SegmentSummary {
 public:
  // Finds the summary of the file at `path`. Returns null unless there is one that fits the file as
  // it is now.
  static std::unique_ptr<SegmentSummary> Open(const std::string& path, FileSystem& files,
                                              const SummaryPlaces& places);

  // The same for the summary at `summary_path`.
  static std::unique_ptr<SegmentSummary> OpenAt(const std::string& summary_path,
                                                const std::string& path, FileSystem& files);

  // Reads a summary's head, whichever file it is of. Returns null if that is not sound.
  static std::unique_ptr<SegmentSummary> Parse(std::unique_ptr<ReadableFile> file);

  const proto::SummaryHead& head() const { return head_; }
  uint64_t bytes() const { return bytes_; }

  // What the summarised file was like when it was found to fit.
  const FileInfo& file_info() const { return file_info_; }

  // A tag's kind can depend on the run's earlier files. The first returns whether a decoder that
  // has read those would make the same of this file. The second tells it what the file would have.
  bool AgreesWith(const SummaryDecoder& decoder) const;
  void TeachKinds(SummaryDecoder& decoder) const;

  // Returns the parts of the file outside which no value passes, in order, or nothing if
  // all of it must be read.
  std::optional<std::vector<ByteRange>> FindRanges(Matcher& matcher, absl::string_view run) const;

  // Whether there are totals, and each tag's values pass or fail the filter all together.
  bool HasTotalsFor(const Filter& filter) const;

  // Whether the outlines of this many such files are together as fine as an index's own.
  bool SuitsChartsOf(size_t files) const;

  std::shared_ptr<const FileTotals> ReadTotals() const;

  // Reads and checks all of the summary.
  bool IsIntact() const;

 private:
  explicit SegmentSummary(std::unique_ptr<ReadableFile> file) : file_(std::move(file)) {}

  bool IsHeadSound() const;
  bool Fits(const std::string& path, FileSystem& files);
  KeyFilter keys() const { return {&head_, file_.get(), head_bytes_ + head_.totals_bytes()}; }

  const std::unique_ptr<ReadableFile> file_;
  proto::SummaryHead head_;
  uint64_t head_bytes_ = 0;  // With its frame.
  uint64_t bytes_ = 0;
  FileInfo file_info_;
};

}  // namespace graphtap
