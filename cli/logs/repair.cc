#include "cli/logs/repair.h"

#include <filesystem>

#include <absl/container/flat_hash_set.h>

#include "base/status.h"
#include "base/text.h"
#include "cli/logs/log_files.h"
#include "cli/logs/new_directory.h"
#include "cli/logs/plugin_name.h"
#include "graphtap/proto/event.pb.h"
#include "proto/frame.h"
#include "proto/segment_name.h"
#include "proto/wire.h"
#include "writer/event_encoding.h"

namespace graphtap {
namespace {

bool IsStranger(const Record& record, const Batch& batch) {
  const auto after = std::ranges::upper_bound(batch.notices, record.offset, {}, &Notice::offset);
  return after != batch.notices.begin() && std::prev(after)->type == Notice::Type::kNotAnEvent &&
         record.offset < std::prev(after)->offset + std::prev(after)->length;
}

// One tag that is not UTF-8 ends the file for TensorBoard. Returns whether any was.
bool MendTags(proto::Event& event) {
  bool has_changed = false;
  for (int i = 0; i < event.summary().value_size(); ++i) {
    std::string& tag = *event.mutable_summary()->mutable_value(i)->mutable_tag();
    if (IsValidUtf8(tag)) continue;
    tag = ToValidUtf8(tag);
    has_changed = true;
  }
  return has_changed;
}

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
    if (std::exchange(run_, batch.run) != batch.run) tags_.clear();
    if (batch.file != source_) RETURN_IF_ERROR(StartFile(batch.file));
    frames_.clear();
    for (const Record& record : batch.records.records) {
      if (!holds_events_) {
        Keep(record.payload);
      } else if (!IsStranger(record, batch)) {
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
    holds_events_ = needs_header_ = IsEventFileName(path.filename().native());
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
    // With its header lost, TensorBoard would take a step that goes back for a restart.
    if (std::exchange(needs_header_, false) && record.offset > 0 && !event_.has_file_version()) {
      std::string header;
      EncodeHeader(event_.wall_time(), header);
      frames_ += Frame(header);
    }
    const bool has_new_plugins = NameFirstValues(record, batch);
    MendTags(event_) || has_new_plugins ? Keep(event_.SerializeAsString()) : Keep(record.payload);
  }

  // Returns whether that changed the event.
  bool NameFirstValues(const Record& record, const Batch& batch) {
    const auto values = std::ranges::equal_range(batch.values, record.offset, {}, &Value::offset);
    if (std::ssize(values) != event_.summary().value_size()) return false;
    bool has_changed = false;
    for (int i = 0; i < event_.summary().value_size(); ++i) {
      if (tags_.emplace(values[i].tag).second)
        has_changed |= NamePlugin(values[i].kind, *event_.mutable_summary()->mutable_value(i));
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
  absl::flat_hash_set<std::string> tags_;  // Those that the run has had so far.
  std::string source_;
  std::unique_ptr<WritableFile> file_;
  bool holds_events_ = false;
  bool needs_header_ = false;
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
