#include "graphtap/reader/summaries.h"

#include <atomic>
#include <thread>

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/mutex.h"
#include "proto/archive.h"
#include "proto/segment_name.h"
#include "reader/summaries/segment_summary.h"
#include "reader/summaries/summary_builder.h"
#include "reader/summaries/summary_file.h"

namespace graphtap {
namespace {

// A summary must never take the room that a record needs.
constexpr uint64_t kFreeBytesToLeave = 64 * kMiB;

// A summary that is being written. Its lock keeps two programs from making the same one at once.
class SummaryDraft {
 public:
  static absl::StatusOr<std::unique_ptr<SummaryDraft>> Open(const std::string& path,
                                                            FileSystem& files) {
    ASSIGN_OR_RETURN(
        std::unique_ptr<WritableFile> file,
        files.OpenForWriting(absl::StrCat(path, kSummaryDraftSuffix), WriteMode::kLock));
    return std::unique_ptr<SummaryDraft>(new SummaryDraft(path, &files, std::move(file)));
  }

  SummaryDraft(const SummaryDraft&) = delete;
  ~SummaryDraft() {
    if (!is_published_) files_.Remove(draft_path_).IgnoreError();
  }

  const std::string& path() const { return path_; }
  const std::string& draft_path() const { return draft_path_; }

  // There is no sync. What a power cut spoils fails its checksum, and is made again.
  absl::Status Publish(absl::string_view contents) {
    RETURN_IF_ERROR(file_->Append(contents));
    RETURN_IF_ERROR(files_.Rename(draft_path_, path_));
    is_published_ = true;
    return absl::OkStatus();
  }

 private:
  SummaryDraft(std::string path, FileSystem* files, std::unique_ptr<WritableFile> file)
      : path_(std::move(path)),
        draft_path_(absl::StrCat(path_, kSummaryDraftSuffix)),
        files_(*files),
        file_(std::move(file)) {}

  const std::string path_;
  const std::string draft_path_;
  FileSystem& files_;
  const std::unique_ptr<WritableFile> file_;
  bool is_published_ = false;
};

absl::Status CheckRoomFor(const std::string& summary_path, FileSystem& files) {
  if (files.FreeBytes(DirectoryOfFile(summary_path)).value_or(UINT64_MAX) >= kFreeBytesToLeave)
    return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("did not write ", summary_path,
                                                   ", as the disk has under ",
                                                   FormatBytes(kFreeBytesToLeave), " free"));
}

// Starts the summary beside its segment if it can, and otherwise in the cache.
absl::StatusOr<std::unique_ptr<SummaryDraft>> OpenDraft(const std::string& path,
                                                        const SummarizeOptions& options) {
  FileSystem& files = *options.files;
  if (const std::optional<std::string> beside = SummaryPathOf(path)) {
    RETURN_IF_ERROR(CheckRoomFor(*beside, files));
    auto draft = SummaryDraft::Open(*beside, files);
    if (draft.ok()) {
      const std::string model = files.Stat(path).ok() ? path : ArchivePathOf(path).value();
      RETURN_IF_ERROR(files.CopyPermissions(model, (*draft)->draft_path()));
    }
    if (draft.ok() || absl::IsUnavailable(draft.status()) || options.cache.empty()) return draft;
  }
  const std::string cached = CachedSummaryPath(options.cache, path);
  RETURN_IF_ERROR(files.CreateDirectories(options.cache));
  RETURN_IF_ERROR(CheckRoomFor(cached, files));
  return SummaryDraft::Open(cached, files);
}

std::optional<SummaryResult> FindIntactSummary(const std::string& path,
                                               const SummarizeOptions& options) {
  for (const bool is_in_cache : {false, true}) {
    if (is_in_cache ? options.cache.empty() : !SummaryPathOf(path)) continue;
    const auto summary = SegmentSummary::OpenAt(
        is_in_cache ? CachedSummaryPath(options.cache, path) : *SummaryPathOf(path), path,
        *options.files);
    if (summary != nullptr && summary->IsIntact())
      return SummaryResult{SummaryResult::State::kWasThere, summary->bytes(), is_in_cache};
  }
  return std::nullopt;
}

bool IsGone(FileSystem& files, const std::string& path) {
  return absl::IsNotFound(StatSegment(files, path).status());
}

}  // namespace

absl::StatusOr<SummaryResult> SummarizeFile(const std::string& path,
                                            const SummarizeOptions& options) {
  FileSystem& files = *options.files;
  ASSIGN_OR_RETURN(const FileInfo info, StatSegment(files, path));
  if (info.size < kMinSummarizedBytes || (options.cache.empty() && !SummaryPathOf(path)))
    return SummaryResult();
  if (const std::optional<SummaryResult> found = FindIntactSummary(path, options)) return *found;
  ASSIGN_OR_RETURN(const std::unique_ptr<RecordFile> file, RecordFile::Open(path, files));
  if (file->is_compressed()) return SummaryResult();

  ASSIGN_OR_RETURN(const std::unique_ptr<SummaryDraft> draft, OpenDraft(path, options));
  const bool is_in_cache = draft->path() != SummaryPathOf(path);
  ASSIGN_OR_RETURN(const std::string contents,
                   CatchShortage([&] { return BuildSummary(*file, path, is_in_cache, options); }));
  const auto publish = [&] { return draft->Publish(contents); };
  RETURN_IF_ERROR(options.around_write ? options.around_write(contents.size(), publish)
                                       : publish());
  // Retention removes a summary after its segment, and so may just have missed this one.
  if (IsGone(files, path)) {
    files.Remove(draft->path()).IgnoreError();
    return absl::NotFoundError(path + " has been deleted");
  }
  return SummaryResult{SummaryResult::State::kMade, contents.size(), is_in_cache};
}

void SummarizeRuns(
    std::span<const LogRun> runs, const SummarizeOptions& options, size_t threads,
    absl::FunctionRef<void(const LogFile&, const absl::StatusOr<SummaryResult>&)> on_file) {
  std::vector<const LogFile*> files;
  for (const LogRun& run : runs) {
    for (const LogFile& file : run.files) {
      if (file.finalized_bytes || !SegmentName::Parse(file.name)) files.push_back(&file);
    }
  }
  std::atomic<size_t> next = 0;
  Mutex mutex;
  const auto work = [&] {
    for (size_t i = next++; i < files.size(); i = next++) {
      const absl::StatusOr<SummaryResult> result = SummarizeFile(files[i]->path, options);
      const MutexLock lock(mutex);
      on_file(*files[i], result);
    }
  };
  std::vector<std::jthread> helpers(std::max<size_t>(threads, 1) - 1);
  for (std::jthread& helper : helpers) StartThread(helper, work).IgnoreError();  // Fewer will do.
  work();
}

absl::Status SummarizeLog(const std::string& path, const SummarizeOptions& options) {
  ASSIGN_OR_RETURN(const LogListing listing, ListLog(path, {.files = options.files}));
  absl::Status status;
  SummarizeRuns(listing.runs, options, /*threads=*/1,
                [&](const LogFile&, const auto& result) { status.Update(result.status()); });
  return status;
}

size_t RemoveStraySummaries(const std::string& directory, FileSystem& files) {
  size_t removed = 0;
  for (const DirectoryEntry& entry :
       files.List(directory).value_or(std::vector<DirectoryEntry>())) {
    const std::optional<SegmentName> segment =
        SegmentName::ParseSummary(absl::StripSuffix(entry.name, kSummaryDraftSuffix));
    if (segment && IsGone(files, JoinPath(directory, segment->ToString())) &&
        files.Remove(JoinPath(directory, entry.name)).ok()) {
      ++removed;
    }
  }
  return removed;
}

size_t RemoveStraySummariesFromCache(const std::string& cache, FileSystem& files) {
  size_t removed = 0;
  for (const DirectoryEntry& entry : files.List(cache).value_or(std::vector<DirectoryEntry>())) {
    if (!absl::EndsWith(entry.name, kCachedSummarySuffix)) continue;
    const std::string path = JoinPath(cache, entry.name);
    auto file = files.OpenForReading(path);
    const auto summary = file.ok() ? SegmentSummary::Parse(*std::move(file)) : nullptr;
    // Only a local path starts with a slash. A store is not asked, as it may be another than
    // today's.
    if (summary != nullptr && summary->head().path().starts_with('/') &&
        IsGone(files, summary->head().path()) && files.Remove(path).ok()) {
      ++removed;
    }
  }
  return removed;
}

}  // namespace graphtap
