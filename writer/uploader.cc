#include "graphtap/writer/uploader.h"

#include <filesystem>
#include <random>
#include <span>

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/background_thread.h"
#include "base/status.h"
#include "base/units.h"
#include "graphtap/writer/retention.h"
#include "proto/archive.h"
#include "proto/manifest.h"
#include "proto/segment_name.h"
#include "writer/chunks.h"
#include "writer/retention/inventory.h"
#include "writer/retention/without_payloads.h"
#include "writer/segments/run_lock.h"

namespace graphtap {
namespace {

// This file in a run holds three lines: the destination, and the names of the last segment and the
// last summary that were sent.
constexpr absl::string_view kProgressName = "graphtap.uploaded";

// After this many segments of one run, the progress is saved and the other runs have their turn.
constexpr size_t kSegmentsInATurn = 64;
constexpr absl::Duration kLongestUploadPause = absl::Minutes(1);

// The most entries in one manifest object. It bounds what each turn reads and writes again.
constexpr size_t kManifestEntries = 256;

std::string NameOf(const std::string& path) { return std::filesystem::path(path).filename(); }

// Compares only the sizes, the first bytes and the last checksum. A segment's header holds the time
// when it was made, so those are enough to tell it from another writer's. The bytes between could
// be of a payload, which only one of the two has had erased.
absl::Status CheckIsCopy(ReadableFile& object, ReadableFile& segment) {
  static constexpr uint64_t kHeadBytes = 64;
  static constexpr uint64_t kChecksumBytes = 4;
  const auto describe = [](ReadableFile& file) -> absl::StatusOr<std::pair<uint64_t, std::string>> {
    ASSIGN_OR_RETURN(const FileInfo info, file.Stat());
    std::string ends(kHeadBytes + kChecksumBytes, '\0');
    RETURN_IF_ERROR(file.Read(0, std::span(ends).first(kHeadBytes)).status());
    const uint64_t last = info.size - std::min(info.size, kChecksumBytes);
    RETURN_IF_ERROR(file.Read(last, std::span(ends).last(kChecksumBytes)).status());
    return std::pair(info.size, std::move(ends));
  };
  ASSIGN_OR_RETURN(const auto stored, describe(object));
  ASSIGN_OR_RETURN(const auto ours, describe(segment));
  if (stored == ours) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat("the store has other contents there, of ",
                                               stored.first, " bytes to our ", ours.first,
                                               "; does another host upload under the same name?"));
}

// Returns at least the last `count` entries of the run's manifest, without reading all of it.
Manifest ReadLastEntries(FileSystem& files, const std::string& directory, size_t count) {
  constexpr uint64_t kMaxEntryBytes = 256;
  const auto file = files.OpenForReading(JoinPath(directory, kManifestName));
  if (!file.ok()) return {};
  const uint64_t size = (*file)->Stat().value_or(FileInfo()).size;
  // The writer may have finished more segments since the caller counted them.
  const uint64_t wanted = (count + kSegmentsInATurn) * kMaxEntryBytes;
  return ReadManifest(**file, size - std::min(size, wanted)).value_or(ManifestPart()).segments;
}

// Returns the size of what it stored.
absl::StatusOr<uint64_t> StoreCopy(ReadableFile& file, FileSystem& store, const std::string& path) {
  ASSIGN_OR_RETURN(const auto object, store.OpenForWriting(path, WriteMode::kOverwrite));
  uint64_t size = 0;
  RETURN_IF_ERROR(ForEachChunk(file, [&](uint64_t, absl::string_view chunk) {
    size += chunk.size();
    return object->Append(chunk);
  }));
  RETURN_IF_ERROR(object->Sync());
  return size;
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
      if (Upload().ok()) {
        pause = options_.every;
      } else {
        pause = std::max(std::min(2 * pause, kLongestUploadPause), options_.every);
      }
      // The jitter keeps a fleet of hosts from retrying all at once.
      SleepUnlessStopped(stop_.get_token(),
                         pause * std::uniform_real_distribution(0.5, 1.0)(random));
    }
  });
}

absl::Status Uploader::Upload() {
  const MutexLock lock(upload_mutex_);
  absl::Status status;
  for (bool has_more = true; has_more && !stop_.stop_requested();) {
    status = UploadRound(has_more);
    SetHealth(status);
  }
  return status;
}

void Uploader::SetHealth(const absl::Status& health) {
  {
    const MutexLock lock(mutex_);
    if (health.ok() && stats_.health.ok()) return;
    if (!health.ok()) ++stats_.failures;
    stats_.health = health;
  }
  if (options_.on_health_change) options_.on_health_change(health);
}

// Gives each run a turn, and sets `has_more` if another round should follow at once. A failure in
// one run does not hold up the others, unless the store itself is unavailable.
absl::Status Uploader::UploadRound(bool& has_more) {
  std::vector<StoredRun> runs;
  uint64_t pending = 0;
  for (const std::string& directory : ListRunDirectories(logdir_, *options_.files)) {
    std::optional<StoredRun> run = FindPending(directory);
    if (!run) continue;
    pending += run->finished.size();
    runs.push_back(*std::move(run));
  }
  {
    const MutexLock lock(mutex_);
    stats_.pending_segments = pending;
  }

  has_more = false;
  absl::Status first_failure;
  for (const StoredRun& run : runs) {
    absl::Status status = run.finished.empty() ? absl::OkStatus() : UploadRun(run);
    if (status.ok()) status = UploadSummaries(run.directory);
    first_failure.Update(status);
    if (absl::IsUnavailable(status)) {
      has_more = false;
      break;
    }
    if (status.ok() && run.finished.size() > kSegmentsInATurn) has_more = true;
  }
  return first_failure;
}

// Returns the run's finished segments that the store lacks, or nothing if it lacks no summary
// either. To keep idle runs cheap, it lists the directory only if the run's state has changed.
std::optional<StoredRun> Uploader::FindPending(const std::string& directory) {
  FileSystem& files = *options_.files;
  const RunState state = {files.Stat(JoinPath(directory, kManifestName)).value_or(FileInfo()),
                          files.Stat(directory).value_or(FileInfo()),
                          CheckRunIsUnlocked(files, directory).ok()};
  Progress progress;
  {
    const MutexLock lock(mutex_);
    progress = ProgressOf(directory);
  }
  if (progress.idle_state == state) return std::nullopt;

  absl::StatusOr<StoredRun> run = ScanRun(files, directory, progress.last_name);
  if (!run.ok()) return std::nullopt;
  bool is_summary_coming = false;
  if (!run->finished.empty() || !FindPendingSummaries(directory, is_summary_coming).empty())
    return *std::move(run);
  // A directory's time is coarse, so the rename of a summary that is being written may not move it.
  const MutexLock lock(mutex_);
  if (!is_summary_coming) ProgressOf(directory).idle_state = state;
  return std::nullopt;
}

// Returns the names of the summaries that the store lacks, though it has their segments. Summaries
// are made oldest first, and often only after their segments were sent.
std::vector<std::string> Uploader::FindPendingSummaries(const std::string& directory,
                                                        bool& is_one_coming) {
  const auto entries = options_.files->List(directory).value_or(std::vector<DirectoryEntry>());
  const MutexLock lock(mutex_);
  const Progress& progress = ProgressOf(directory);
  std::vector<std::string> names;
  for (const DirectoryEntry& entry : entries) {
    absl::string_view name = entry.name;
    const bool is_draft = absl::ConsumeSuffix(&name, kSummaryDraftSuffix);
    if (name <= progress.last_summary) continue;
    const std::optional<SegmentName> segment = SegmentName::ParseSummary(name);
    if (!segment || segment->ToString() > progress.last_name) continue;
    is_one_coming |= is_draft;
    if (!is_draft) names.push_back(entry.name);
  }
  std::ranges::sort(names);
  return names;
}

absl::Status Uploader::UploadSummaries(const std::string& directory) {
  bool is_one_coming = false;
  const std::vector<std::string> names = FindPendingSummaries(directory, is_one_coming);
  for (const std::string& name : names) {
    if (stop_.stop_requested()) return absl::CancelledError("cancelled");
    const auto file = options_.files->OpenForReading(JoinPath(directory, name));
    if (absl::IsNotFound(file.status())) continue;  // Retention has deleted it with its segment.
    RETURN_IF_ERROR(file.status());
    RETURN_IF_ERROR(
        StoreCopy(**file, *options_.store, JoinPath(DestinationOf(directory), name)).status());
    const MutexLock lock(mutex_);
    ProgressOf(directory).last_summary = name;
  }
  if (!names.empty()) SaveProgress(directory);
  return absl::OkStatus();
}

std::string Uploader::DestinationOf(const std::string& directory) const {
  return directory == logdir_ ? options_.destination
                              : JoinPath(options_.destination, NameOf(directory));
}

void Uploader::SaveProgress(const std::string& directory) {
  std::string text;
  {
    const MutexLock lock(mutex_);
    const Progress& progress = ProgressOf(directory);
    text = absl::StrCat(options_.destination, "\n", progress.last_name,
                        progress.last_summary.empty() ? "" : "\n", progress.last_summary);
  }
  // On a full disk this fails, and then a restart only has more to compare.
  ReplaceFile(*options_.files, JoinPath(directory, kProgressName), text).IgnoreError();
}

// Sends the run's oldest segments, up to kSegmentsInATurn of them. It never lists the store.
absl::Status Uploader::UploadRun(const StoredRun& run) {
  const std::string to = DestinationOf(run.directory);
  const auto turn = std::span(run.finished).first(std::min(run.finished.size(), kSegmentsInATurn));
  Manifest entries = ReadLastEntries(*options_.files, run.directory, run.finished.size());

  // A crash from here on leaves whole objects, which the next try finds and does not send again.
  Manifest sent;
  for (const StoredSegment& segment : turn) {
    if (stop_.stop_requested()) return absl::CancelledError("cancelled");
    const std::string name = NameOf(segment.path);
    auto file = OpenSegment(*options_.files, segment.path);
    if (absl::IsNotFound(file.status())) continue;  // Retention has reported the loss.
    RETURN_IF_ERROR(file.status());
    if (options_.leaves_out_payloads) {
      ASSIGN_OR_RETURN(*file, WithoutPayloads::Open(std::move(*file)));
    }
    RETURN_IF_ERROR(UploadSegment(**file, JoinPath(to, name)));
    sent.insert(entries.extract(name));
  }
  RETURN_IF_ERROR(AddToManifest(*options_.store, to, std::move(sent)));

  {
    const MutexLock lock(mutex_);
    ProgressOf(run.directory).last_name = NameOf(turn.back().path);
    stats_.pending_segments -= turn.size();
  }
  SaveProgress(run.directory);
  return absl::OkStatus();
}

absl::Status Uploader::UploadSegment(ReadableFile& segment, const std::string& to) {
  const auto stored = options_.store->OpenForReading(to);
  if (stored.ok()) return Within(to, CheckIsCopy(**stored, segment));
  if (!absl::IsNotFound(stored.status())) return stored.status();

  ASSIGN_OR_RETURN(const uint64_t size, StoreCopy(segment, *options_.store, to));
  const MutexLock lock(mutex_);
  ++stats_.segments;
  stats_.bytes += size;
  return absl::OkStatus();
}

// The first call for a directory loads the progress that was saved there.
Uploader::Progress& Uploader::ProgressOf(const std::string& directory) {
  const auto [entry, is_new] =
      progress_.try_emplace((std::filesystem::path(directory) / "").lexically_normal());
  if (is_new) {
    const std::string text =
        ReadFile(*options_.files, JoinPath(directory, kProgressName), 4 * kKiB).value_or("");
    if (absl::string_view rest = text; absl::ConsumePrefix(&rest, options_.destination + "\n")) {
      const std::pair<std::string, std::string> names = absl::StrSplit(rest, '\n');
      std::tie(entry->second.last_name, entry->second.last_summary) = names;
    }
  }
  return entry->second;
}

bool Uploader::Has(const std::string& path) {
  const MutexLock lock(mutex_);
  return NameOf(path) <= ProgressOf(std::filesystem::path(path).parent_path()).last_name;
}

UploadStats Uploader::stats() const {
  const MutexLock lock(mutex_);
  return stats_;
}

}  // namespace graphtap
