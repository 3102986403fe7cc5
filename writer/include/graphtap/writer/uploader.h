#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <tuple>

#include "graphtap/base/file_system.h"

namespace graphtap {

struct StoredRun;

struct UploadOptions {
  // The run LOGDIR/NAME goes to DESTINATION/NAME. No other uploader may share it.
  std::string destination;

  // How often it looks for finished segments. After a failure it waits ever longer, up to a minute.
  absl::Duration every = absl::Seconds(5);

  // Called on its thread with each failure, and with OK when it works again.
  std::function<void(const absl::Status&)> on_health_change;

  // Both must outlive the uploader. A file in `store` must appear whole, at its Sync().
  FileSystem* store = nullptr;
  FileSystem* files = &LocalFileSystem();
};

struct UploadStats {
  uint64_t segments = 0;  // Sent since the start.
  uint64_t bytes = 0;
  uint64_t failures = 0;
  uint64_t pending_segments = 0;  // Finished, and not yet in the store.
  absl::Status health;
};

// Copies the finished segments of a logdir's runs to a store, oldest first, and keeps a manifest
// beside them. An archived segment goes as the segment that it was. Each run's progress is kept in
// its directory, so a new uploader goes on where the last one stopped. Thread-safe.
class Uploader {
 public:
  // Sends nothing before Upload() or Start().
  Uploader(std::string logdir, UploadOptions options);

  // Waits for the segment that is being sent.
  ~Uploader();

  // Sends all that is finished, and returns the first failure.
  absl::Status Upload();

  // Uploads on a thread of its own from now on. Call it once.
  void Start();

  // Whether the store has the segment at `path`. It never waits for the store, so it can serve as
  // RetentionOptions::is_uploaded.
  bool Has(const std::string& path);

  UploadStats stats() const;

 private:
  // What changes when a segment is finished: the manifest, or on a full disk only the directory or,
  // at the writer's end, whether the run is locked.
  using RunState = std::tuple<FileInfo, FileInfo, bool>;

  struct Progress {
    std::string last_name;            // Of the last segment that the store has.
    std::optional<RunState> settled;  // As it was when the run had no more to send.
  };

  absl::Status UploadRound(bool& has_more);
  StoredRun FindPending(const std::string& directory);
  absl::Status UploadRun(const StoredRun& run);
  absl::Status UploadSegment(ReadableFile& segment, const std::string& to);
  Progress& ProgressOf(const std::string& directory);

  const std::string logdir_;
  const UploadOptions options_;
  std::mutex uploading_;

  mutable std::mutex mutex_;
  std::map<std::string, Progress> progress_;  // By directory.
  UploadStats stats_;

  std::stop_source stop_;
  std::thread thread_;
};

}  // namespace graphtap
