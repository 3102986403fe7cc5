#include "cli/logs/archive.h"

#include <filesystem>
#include <set>
#include <vector>

#include "base/status.h"
#include "base/units.h"
#include "cli/logs/new_directory.h"
#include "cli/logs/reporter.h"
#include "graphtap/reader/record_file.h"
#include "graphtap/reader/summaries.h"
#include "graphtap/writer/retention.h"
#include "graphtap/writer/run_writer.h"
#include "program/streams.h"
#include "proto/archive.h"
#include "proto/segment_name.h"

namespace graphtap {
namespace {

absl::StatusOr<LogListing> ListSegments(const ArchiveSpec& spec, Reporter& reporter) {
  std::filesystem::path path = spec.path;
  if (const auto name = SegmentName::ParseArchive(path.filename().native()))
    path.replace_filename(name->ToString());
  ASSIGN_OR_RETURN(LogListing listing, ListLog(path, spec.read));
  reporter.Expect(listing.runs);
  reporter.Report(listing.notices);
  return listing;
}

// Fails if a run in the same logdir as one of the archives is being written. That writer may have a
// cap, which we cannot see from here, and would then delete old segments to make room.
absl::Status CheckLogdirsHaveNoWriter(const LogListing& listing) {
  std::set<std::string> logdirs;
  for (const LogRun& run : listing.runs) {
    const auto is_archived = [](const LogFile& file) { return !file.archive_path.empty(); };
    if (std::ranges::any_of(run.files, is_archived)) {
      logdirs.insert(std::filesystem::absolute(run.files[0].path)
                         .lexically_normal()
                         .parent_path()
                         .parent_path());
    }
  }
  for (const std::string& logdir : logdirs) {
    for (const std::string& directory : ListRunDirectories(logdir)) {
      if (!absl::IsUnavailable(RunWriter::CheckUnlocked(directory))) continue;
      return absl::FailedPreconditionError(
          directory +
          " is being written, and a cap on its logdir would delete history to make room; "
          "use `unarchive -o DIR`, or stop the writer");
    }
  }
  return absl::OkStatus();
}

// Archives or unarchives the segments of one run after another, and keeps the totals.
class Converter {
 public:
  Converter(const ArchiveSpec& spec, Reporter& reporter) : spec_(spec), reporter_(reporter) {}

  absl::Status Convert(const LogRun& run) {
    if (run.files.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                     ListFinishedSegments(std::filesystem::path(run.files[0].path).parent_path()));
    std::set<std::string> finished;
    for (const std::string& path : paths) finished.insert(std::filesystem::path(path).filename());
    for (const LogFile& file : run.files) {
      reporter_.Advance(file.bytes);
      if (finished.contains(file.name) && NeedsConverting(file)) {
        ConvertFile(file);
      } else {
        ++left_alone_;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Finish() {
    failure_.Update(reporter_.Finish());
    RETURN_IF_ERROR(Say(absl::StrCat(is_unarchiving() ? "unarchived " : "archived ", converted_,
                                     " segment(s) of ", FormatBytes(bytes_before_), " into ",
                                     FormatBytes(bytes_after_), "; left ", left_alone_,
                                     " other file(s) alone")));
    return failure_;
  }

 private:
  bool is_unarchiving() const { return spec_.direction == ArchiveDirection::kUnarchive; }

  // A failure does not stop the other files. Finish() returns the first, and the rest are printed.
  void ConvertFile(const LogFile& file) {
    const absl::Status status =
        is_unarchiving() ? UnarchiveSegment(file.path) : ArchiveSegment(file.path);
    if (!status.ok()) {
      if (!failure_.ok()) Warn(status.message());
      failure_.Update(status);
      return;
    }
    const std::string result = is_unarchiving() ? file.path : ArchivePathOf(file.path).value();
    ++converted_;
    bytes_before_ += file.disk_bytes;
    bytes_after_ += LocalFileSystem().Stat(result).value_or(FileInfo()).size;
  }

  bool NeedsConverting(const LogFile& file) const {
    if (is_unarchiving()) return LocalFileSystem().Stat(ArchivePathOf(file.path).value()).ok();
    const absl::StatusOr<FileInfo> info = LocalFileSystem().Stat(file.path);
    return info.ok() && SystemClock().Now() - info->modified >= spec_.min_age;
  }

  const ArchiveSpec& spec_;
  Reporter& reporter_;
  absl::Status failure_;
  uint64_t converted_ = 0;
  uint64_t left_alone_ = 0;
  uint64_t bytes_before_ = 0;
  uint64_t bytes_after_ = 0;
};

absl::Status CopyFile(const LogFile& file, const std::string& path, Reporter& reporter) {
  ASSIGN_OR_RETURN(const auto from, RecordFile::Open(file.path, LogFiles()));
  ASSIGN_OR_RETURN(const auto to, LocalFileSystem().OpenForWriting(path, WriteMode::kCreate));
  std::vector<char> buffer(256 * kKiB);
  for (uint64_t offset = 0;; offset += buffer.size()) {
    ASSIGN_OR_RETURN(const size_t size, from->contents().Read(offset, buffer));
    reporter.Advance(size);
    RETURN_IF_ERROR(to->Append({buffer.data(), size}));
    if (size < buffer.size()) return absl::OkStatus();
  }
}

}  // namespace

absl::Status ConvertSegments(const ArchiveSpec& spec) {
  if (IsStoreUrl(spec.path)) {
    return InvalidArgument(
        spec.path,
        " is in an object store, which graphtap does not change; `unarchive -o DIR` copies it");
  }
  Reporter reporter;
  ASSIGN_OR_RETURN(const LogListing listing, ListSegments(spec, reporter));
  if (spec.direction == ArchiveDirection::kUnarchive)
    RETURN_IF_ERROR(CheckLogdirsHaveNoWriter(listing));
  Converter converter(spec, reporter);
  for (const LogRun& run : listing.runs) RETURN_IF_ERROR(converter.Convert(run));
  return converter.Finish();
}

absl::Status CopyUnarchived(const ArchiveSpec& spec, const std::string& directory) {
  Reporter reporter;
  ASSIGN_OR_RETURN(const LogListing listing, ListSegments(spec, reporter));
  RETURN_IF_ERROR(CreateNewDirectory(directory, {&spec.path, 1}));
  for (const LogRun& run : listing.runs) {
    RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(JoinPath(directory, run.name)));
    for (const LogFile& file : run.files)
      RETURN_IF_ERROR(CopyFile(file, JoinPath(directory, file.relative_path), reporter));
  }
  if (const absl::Status status = SummarizeLog(directory); !status.ok()) Warn(status.message());
  return reporter.Finish();
}

}  // namespace graphtap
