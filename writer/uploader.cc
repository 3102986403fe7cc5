#include "graphtap/writer/uploader.h"

#include <filesystem>
#include <random>
#include <set>

#include <absl/strings/strip.h>

#include "base/background_thread.h"
#include "base/status.h"
#include "base/units.h"
#include "proto/archive.h"
#include "proto/manifest.h"
#include "writer/chunks.h"
#include "writer/retention/inventory.h"
#include "writer/segments/run_lock.h"

namespace graphtap {
namespace {

// The destination, a line break, and the name of the last segment that is there.
constexpr absl::string_view kProgressName = "graphtap.uploaded";

// Then the other runs have their turn, and the progress is saved.
constexpr size_t kSegmentsInATurn = 64;
constexpr absl::Duration kLongestUploadPause = absl::Minutes(1);

std::string NameOf(const std::string& path) { return std::filesystem::path(path).filename(); }

absl::StatusOr<std::map<std::string, uint64_t>> ListSizes(FileSystem& files,
                                                          const std::string& directory) {
  std::map<std::string, uint64_t> sizes;
  const absl::StatusOr<std::vector<DirectoryEntry>> entries = files.List(directory);
  if (absl::IsNotFound(entries.status())) return sizes;
  RETURN_IF_ERROR(entries.status());
  for (const DirectoryEntry& entry : *entries) {
    ASSIGN_OR_RETURN(const FileInfo info, files.Stat(JoinPath(directory, entry.name)));
    sizes[entry.name] = info.size;
  }
  return sizes;
}

}  // namespace

Uploader::Uploader(std::string logdir, UploadOptions options)
    : logdir_(std::move(logdir)), options_(std::move(options)) {}

Uploader::~Uploader() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Uploader::Start() {
  thread_ = std::thread([this] {
    BlockSignalsOnThisThread();
    std::minstd_rand random(std::random_device{}());
    for (absl::Duration pause = options_.every; !stop_.stop_requested();) {
      pause = Upload().ok() ? options_.every
                            : std::max(std::min(2 * pause, kLongestUploadPause), options_.every);
      // At random, so that a fleet does not come back all at once.
      SleepUnlessStopped(stop_.get_token(),
                         pause * std::uniform_real_distribution(0.5, 1.0)(random));
    }
  });
}

absl::Status Uploader::Upload() {
  const std::lock_guard uploading(uploading_);
  absl::Status status;
  for (bool has_more = true; has_more && !stop_.stop_requested();) {
    status = UploadRound(has_more);
    std::unique_lock lock(mutex_);
    if (!status.ok()) ++stats_.failures;
    const bool is_news = !std::exchange(stats_.health, status).ok() || !status.ok();
    lock.unlock();
    if (is_news && options_.on_health_change) options_.on_health_change(status);
  }
  return status;
}

// Gives each run a turn. Trouble with one run does not hold up the rest.
absl::Status Uploader::UploadRound(bool& has_more) {
  std::vector<StoredRun> runs;
  uint64_t pending = 0;
  for (const std::string& directory : RunDirectories(*options_.files, logdir_, {})) {
    StoredRun run = FindPending(directory);
    pending += run.finished.size();
    if (!run.finished.empty()) runs.push_back(std::move(run));
  }
  std::unique_lock lock(mutex_);
  stats_.pending_segments = pending;
  lock.unlock();

  has_more = false;
  absl::Status first_failure;
  for (StoredRun& run : runs) {
    const bool is_cut = run.finished.size() > kSegmentsInATurn;
    if (is_cut) run.finished.resize(kSegmentsInATurn);
    const absl::Status status = UploadRun(run);
    first_failure.Update(status);
    has_more = !absl::IsUnavailable(status) && (has_more || (is_cut && status.ok()));
    if (absl::IsUnavailable(status)) break;
  }
  return first_failure;
}

// An idle run is not listed.
StoredRun Uploader::FindPending(const std::string& directory) {
  FileSystem& files = *options_.files;
  const RunState state = {files.Stat(JoinPath(directory, kManifestName)).value_or(FileInfo()),
                          files.Stat(directory).value_or(FileInfo()),
                          CheckRunIsUnlocked(files, directory).ok()};
  if (const std::lock_guard lock(mutex_); ProgressOf(directory).settled == state) return {};
  absl::StatusOr<StoredRun> run = SurveyRun(files, directory);
  if (!run.ok()) return {};
  std::erase_if(run->finished, [this](const StoredSegment& segment) { return Has(segment.path); });
  const std::lock_guard lock(mutex_);
  if (run->finished.empty()) ProgressOf(directory).settled = state;
  return *std::move(run);
}

absl::Status Uploader::UploadRun(const StoredRun& run) {
  FileSystem& store = *options_.store;
  const std::string to = run.directory == logdir_
                             ? options_.destination
                             : JoinPath(options_.destination, NameOf(run.directory));
  ASSIGN_OR_RETURN(auto sizes, ListSizes(store, to));

  // The store keeps segments for longer than the disk does, so its manifest lists more than ours.
  Manifest manifest =
      LoadManifest(*options_.files, run.directory).value_or(ManifestPart()).segments;
  ASSIGN_OR_RETURN(ManifestPart stored, LoadManifest(store, to));
  manifest.merge(stored.segments);

  // A crash from here on leaves whole objects, which the next try finds and does not send again.
  for (const StoredSegment& segment : run.finished) {
    if (stop_.stop_requested()) return absl::CancelledError("cancelled");
    const std::string name = NameOf(segment.path);
    const absl::StatusOr<FileInfo> info = StatSegment(*options_.files, segment.path);
    if (absl::IsNotFound(info.status())) continue;  // Retention has said so.
    RETURN_IF_ERROR(info.status());
    if (const auto [entry, is_new] = sizes.emplace(name, info->size); is_new) {
      RETURN_IF_ERROR(UploadSegment(segment.path, JoinPath(to, name)));
    } else if (entry->second != info->size) {
      return absl::AlreadyExistsError(
          absl::StrCat(JoinPath(to, name), " has ", entry->second, " bytes, and ", segment.path,
                       " has ", info->size, "; does another host upload under the same name?"));
    }
  }

  std::erase_if(manifest, [&](const auto& entry) { return !sizes.contains(entry.first); });
  ASSIGN_OR_RETURN(const auto file,
                   store.OpenForWriting(JoinPath(to, kManifestName), WriteMode::kOverwrite));
  RETURN_IF_ERROR(file->Append(EncodeManifest(manifest)));
  RETURN_IF_ERROR(file->Sync());

  const std::string last_name = NameOf(run.finished.back().path);
  // On a full disk this fails, and then a restart only has more to compare.
  ReplaceFile(*options_.files, JoinPath(run.directory, kProgressName),
              absl::StrCat(options_.destination, "\n", last_name))
      .IgnoreError();
  const std::lock_guard lock(mutex_);
  ProgressOf(run.directory).last_name = last_name;
  stats_.pending_segments -= run.finished.size();
  return absl::OkStatus();
}

absl::Status Uploader::UploadSegment(const std::string& path, const std::string& to) {
  ASSIGN_OR_RETURN(const auto segment, OpenSegment(*options_.files, path));
  ASSIGN_OR_RETURN(const auto object, options_.store->OpenForWriting(to, WriteMode::kOverwrite));
  uint64_t size = 0;
  RETURN_IF_ERROR(ForEachChunk(*segment, [&](uint64_t, absl::string_view chunk) {
    size += chunk.size();
    return object->Append(chunk);
  }));
  RETURN_IF_ERROR(object->Sync());
  const std::lock_guard lock(mutex_);
  ++stats_.segments;
  stats_.bytes += size;
  return absl::OkStatus();
}

// Call it under `mutex_`.
Uploader::Progress& Uploader::ProgressOf(const std::string& directory) {
  const auto [entry, is_new] =
      progress_.try_emplace((std::filesystem::path(directory) / "").lexically_normal());
  if (is_new) {
    const std::string text =
        ReadFile(*options_.files, JoinPath(directory, kProgressName), 4 * kKiB).value_or("");
    if (absl::string_view name = text; absl::ConsumePrefix(&name, options_.destination + "\n"))
      entry->second.last_name = std::string(name);
  }
  return entry->second;
}

bool Uploader::Has(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return NameOf(path) <= ProgressOf(std::filesystem::path(path).parent_path()).last_name;
}

UploadStats Uploader::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace graphtap
