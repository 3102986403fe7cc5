#include "graphtap/writer/uploader.h"

#include <filesystem>
#include <random>
#include <span>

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

// The most that a turn reads and writes again. A reader gets as many in one request.
constexpr size_t kManifestEntries = 256;

std::string NameOf(const std::string& path) { return std::filesystem::path(path).filename(); }

// A segment's header has the time when it was made, so its start tells it from another writer's.
absl::Status CheckIsCopy(ReadableFile& object, ReadableFile& segment) {
  const auto describe = [](ReadableFile& file) -> absl::StatusOr<std::pair<uint64_t, std::string>> {
    ASSIGN_OR_RETURN(const FileInfo info, file.Stat());
    std::string start(4 * kKiB, '\0');
    RETURN_IF_ERROR(file.Read(0, start).status());
    return std::pair(info.size, std::move(start));
  };
  ASSIGN_OR_RETURN(const auto stored, describe(object));
  ASSIGN_OR_RETURN(const auto ours, describe(segment));
  if (stored == ours) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat("the store has other contents there, of ",
                                               stored.first, " bytes to our ", ours.first,
                                               "; does another host upload under the same name?"));
}

// The entries of the run's segments that are waiting. They are the last in its manifest.
Manifest ReadLastEntries(FileSystem& files, const std::string& directory, size_t count) {
  constexpr uint64_t kMaxEntryBytes = 256;
  const auto file = files.OpenForReading(JoinPath(directory, kManifestName));
  if (!file.ok()) return {};
  const uint64_t size = (*file)->Stat().value_or(FileInfo()).size;
  // More may have been finished since they were counted.
  const uint64_t wanted = (count + kSegmentsInATurn) * kMaxEntryBytes;
  return ReadManifest(**file, size - std::min(size, wanted)).value_or(ManifestPart()).segments;
}

absl::Status StoreManifest(FileSystem& store, const std::string& path, const Manifest& manifest) {
  ASSIGN_OR_RETURN(const auto file, store.OpenForWriting(path, WriteMode::kOverwrite));
  RETURN_IF_ERROR(file->Append(EncodeManifest(manifest)));
  return file->Sync();
}

// The store keeps segments for longer than the disk does, so its manifests list more than ours.
absl::Status AddToManifest(FileSystem& store, const std::string& directory, Manifest manifest) {
  ASSIGN_OR_RETURN(ManifestPart stored, LoadManifest(store, directory));
  manifest.merge(stored.segments);
  // After a crash between these writes and the last one, the next try writes the same files again.
  while (manifest.size() > kManifestEntries) {
    Manifest older;
    while (older.size() < kManifestEntries) older.insert(manifest.extract(manifest.begin()));
    RETURN_IF_ERROR(
        StoreManifest(store, JoinPath(directory, OlderManifestName(older.begin()->first)), older));
  }
  return StoreManifest(store, JoinPath(directory, kManifestName), manifest);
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
  for (const StoredRun& run : runs) {
    const bool is_cut = run.finished.size() > kSegmentsInATurn;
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
  std::unique_lock lock(mutex_);
  const Progress progress = ProgressOf(directory);
  lock.unlock();
  if (progress.settled == state) return {};
  absl::StatusOr<StoredRun> run = SurveyRun(files, directory, progress.last_name);
  if (!run.ok()) return {};
  lock.lock();
  if (run->finished.empty()) ProgressOf(directory).settled = state;
  return *std::move(run);
}

// Sends the first of the run's segments, as many as a turn has. It never lists the run in the
// store.
absl::Status Uploader::UploadRun(const StoredRun& run) {
  const std::string to = run.directory == logdir_
                             ? options_.destination
                             : JoinPath(options_.destination, NameOf(run.directory));
  const auto turn = std::span(run.finished).first(std::min(run.finished.size(), kSegmentsInATurn));
  Manifest entries = ReadLastEntries(*options_.files, run.directory, run.finished.size());

  // A crash from here on leaves whole objects, which the next try finds and does not send again.
  Manifest sent;
  for (const StoredSegment& segment : turn) {
    if (stop_.stop_requested()) return absl::CancelledError("cancelled");
    const std::string name = NameOf(segment.path);
    const auto file = OpenSegment(*options_.files, segment.path);
    if (absl::IsNotFound(file.status())) continue;  // Retention has said so.
    RETURN_IF_ERROR(file.status());
    RETURN_IF_ERROR(UploadSegment(**file, JoinPath(to, name)));
    sent.insert(entries.extract(name));
  }
  RETURN_IF_ERROR(AddToManifest(*options_.store, to, std::move(sent)));

  const std::string last_name = NameOf(turn.back().path);
  // On a full disk this fails, and then a restart only has more to compare.
  ReplaceFile(*options_.files, JoinPath(run.directory, kProgressName),
              absl::StrCat(options_.destination, "\n", last_name))
      .IgnoreError();
  const std::lock_guard lock(mutex_);
  ProgressOf(run.directory).last_name = last_name;
  stats_.pending_segments -= turn.size();
  return absl::OkStatus();
}

absl::Status Uploader::UploadSegment(ReadableFile& segment, const std::string& to) {
  const auto stored = options_.store->OpenForReading(to);
  if (stored.ok()) return Within(to, CheckIsCopy(**stored, segment));
  if (!absl::IsNotFound(stored.status())) return stored.status();

  ASSIGN_OR_RETURN(const auto object, options_.store->OpenForWriting(to, WriteMode::kOverwrite));
  uint64_t size = 0;
  RETURN_IF_ERROR(ForEachChunk(segment, [&](uint64_t, absl::string_view chunk) {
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
