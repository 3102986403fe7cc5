#include "cli/logs/copies/repair.h"

#include <filesystem>

#include <absl/container/flat_hash_set.h>

#include "base/status.h"
#include "base/text.h"
#include "cli/logs/copies/plugin_name.h"
#include "cli/logs/log_files.h"
#include "cli/logs/new_directory.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/writer/events.h"
#include "proto/frame.h"
#include "proto/segment_name.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

// Whether the reader has already reported that the record is not an Event.
bool IsReportedAsNotAnEvent(const Record& record, const Batch& batch) {
  const auto after = std::ranges::upper_bound(batch.notices, record.offset, {}, &Notice::offset);
  if (after == batch.notices.begin()) return false;
  const Notice& notice = *std::prev(after);
  return notice.type == Notice::Type::kNotAnEvent && record.offset < notice.offset + notice.length;
}

// Makes the event's tags valid UTF-8, because TensorBoard stops reading a file at a tag that is
// not. Returns whether any tag changed.
bool FixTagEncoding(proto::Event& event) {
  bool has_changed = false;
  for (int i = 0; i < event.summary().value_size(); ++i) {
    std::string& tag = *event.mutable_summary()->mutable_value(i)->mutable_tag();
    if (IsValidUtf8(tag)) continue;
    tag = ToValidUtf8(tag);
    has_changed = true;
  }
  return has_changed;
}

// Writes the repaired copy of each file, from the batches that the reader gives.
class Repairer {
 public:
  Repairer(std::string directory, Reporter& reporter)
      : directory_(std::move(directory)), reporter_(reporter) {}

  absl::Status Add(const Batch& batch) {
    reporter_.Report(batch);
    for (const Notice& notice : batch.notices) {
      if (notice.type != Notice::Type::kChanged) totals.skipped_bytes += notice.length;
    }
    if (batch.records.end) totals.skipped_bytes += batch.records.end->truncated_bytes;
    if (batch.records.records.empty()) return absl::OkStatus();
    if (batch.run != run_) {
      run_ = batch.run;
      tags_.clear();
    }
    if (batch.file != source_) RETURN_IF_ERROR(StartFile(batch.file));
    frames_.clear();
    for (const Record& record : batch.records.records) {
      if (!holds_events_) {
        Keep(record.payload);
      } else if (!IsReportedAsNotAnEvent(record, batch)) {
        AddEvent(record, batch);
      }
    }
    return file_->Append(frames_);
  }

  absl::Status FinishFile() { return file_ == nullptr ? absl::OkStatus() : file_->Sync(); }

  RepairTotals totals;

 private:
  absl::Status StartFile(const std::string& source) {
    RETURN_IF_ERROR(FinishFile());
    source_ = source;
    std::filesystem::path path = JoinPath(directory_, source);
    const std::filesystem::path whole = path;
    for (const char* const extension : {".gz", ".zst", ".zz", ".zlib"}) {
      if (whole.extension() == extension) path.replace_extension();
    }
    if (LocalFileSystem().Stat(path).ok()) path = whole;  // Both NAME and NAME.gz were there.
    holds_events_ = IsEventFileName(path.filename().native());
    is_first_event_ = true;
    RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(path.parent_path()));
    ASSIGN_OR_RETURN(file_, LocalFileSystem().OpenForWriting(path, WriteMode::kCreate));
    ++totals.files;
    return absl::OkStatus();
  }

  void AddEvent(const Record& record, const Batch& batch) {
    if (!ParseMessage(record.payload, event_)) {
      const uint64_t length = record.payload.size() + kFrameOverheadBytes;
      totals.skipped_bytes += length;
      reporter_.Report(Notice{Notice::Type::kNotAnEvent, batch.file, record.offset, length,
                              absl::StrCat("skipped a malformed Event at offset ", record.offset)});
      return;
    }
    // Replace a lost header, or TensorBoard would treat a decreasing step as a restart.
    if (is_first_event_ && record.offset > 0 && !event_.has_file_version()) {
      std::string header;
      EncodeHeader(event_.wall_time(), header);
      frames_ += Frame(header);
    }
    is_first_event_ = false;
    const bool has_new_plugins = AddPluginNamesToNewTags(record, batch);
    const bool has_new_tags = FixTagEncoding(event_);
    if (has_new_plugins || has_new_tags) {
      Keep(event_.SerializeAsString());
    } else {
      Keep(record.payload);
    }
  }

  // Names the plugin of each value in `event_` that is the first of its tag in the run. Returns
  // whether the event changed.
  bool AddPluginNamesToNewTags(const Record& record, const Batch& batch) {
    const auto values = std::ranges::equal_range(batch.values, record.offset, {}, &Value::offset);
    if (std::ssize(values) != event_.summary().value_size()) return false;
    bool has_changed = false;
    for (int i = 0; i < event_.summary().value_size(); ++i) {
      if (tags_.emplace(values[i].tag).second)
        has_changed |= AddPluginName(values[i].kind, *event_.mutable_summary()->mutable_value(i));
    }
    return has_changed;
  }

  void Keep(absl::string_view payload) {
    const size_t start = frames_.size();
    frames_.resize(start + payload.size() + kFrameOverheadBytes);
    WriteFrame(payload, &frames_[start]);
    ++totals.records;
  }

  const std::string directory_;
  Reporter& reporter_;
  std::string run_;
  absl::flat_hash_set<std::string> tags_;  // The tags seen so far in `run_`.
  std::string source_;                     // The file that `file_` is a copy of.
  std::unique_ptr<WritableFile> file_;
  bool holds_events_ = false;
  bool is_first_event_ = false;
  proto::Event event_;
  std::string frames_;
};

}  // namespace

absl::StatusOr<RepairTotals> RepairLog(const std::string& path, const std::string& directory,
                                       Reporter& reporter) {
  const ReadOptions options{.files = &LogFiles()};
  ASSIGN_OR_RETURN(const LogListing listing, ListLog(path, options));
  RETURN_IF_ERROR(CreateNewDirectory(directory, {&path, 1}));
  reporter.Expect(listing.runs);
  reporter.Report(listing.notices);
  Repairer repairer(directory, reporter);
  for (const LogRun& run : listing.runs) {
    RETURN_IF_ERROR(ReadRun(run, options, [&](const Batch& batch) { return repairer.Add(batch); }));
  }
  RETURN_IF_ERROR(repairer.FinishFile());
  return repairer.totals;
}

}  // namespace graphtap
