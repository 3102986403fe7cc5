#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "graphtap/base/file_system.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

struct StoredRun;

struct UploadOptions {
  // The run LOGDIR/NAME goes to DESTINATION/NAME. No other uploader may share it.
  std::string destination;

  // How often the uploader looks for finished segments. After each failure it waits twice as long,
  // up to a minute.
  absl::Duration every = absl::Seconds(5);

  // Called on the uploading thread with each failure, and with OK when uploads work again.
  std::function<void(const absl::Status&)> on_health_change;

  // Both must outlive the uploader. A file in `store` must appear whole, at its Sync().
  FileSystem* store = nullptr;
  FileSystem* files = &LocalFileSystem();

  // Erases the payloads from what is sent, as RetentionOptions::payload_max_age later does on the
  // disk. Nothing could make them expire in the store.
  bool leaves_out_payloads = false;
};

struct UploadStats {
  uint64_t segments = 0;  // Segments sent since the uploader was made.
  uint64_t bytes = 0;
  uint64_t failures = 0;
  uint64_t pending_segments = 0;  // Finished, and not yet in the store.
  absl::Status health;
};

// Copies the finished segments of a logdir's runs to a store, oldest first, and keeps a manifest
// and their summaries beside them. An archived segment is sent uncompressed. Each run's progress is
// kept in its directory, so a new uploader goes on where the last one stopped. Thread-safe.
class Uploader {
 public:
  // Sends nothing before Upload() or Start().
  Uploader(std::string logdir, UploadOptions options);

  // Waits for the segment that is being sent.
  ~Uploader();

  // Sends every finished segment, and returns the first failure.
  absl::Status Upload() ABSL_LOCKS_EXCLUDED(upload_mutex_, mutex_);

  // Uploads on a thread of its own from now on. Call it once.
  void Start();

  // Whether the store has the segment at `path`. It never waits for the store, so it can serve as
  // RetentionOptions::is_uploaded.
  bool Has(const std::string& path) ABSL_LOCKS_EXCLUDED(mutex_);

  UploadStats stats() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // Changes whenever a segment is finished. Normally the manifest grows. On a full disk only the
  // directory may change or, when the writer closes, only the lock.
  struct RunState {
    FileInfo manifest;
    FileInfo directory;
    bool is_unlocked = false;

    bool operator==(const RunState&) const = default;
  };

  struct Progress {
    std::string last_name;               // The name of the last segment that the store has.
    std::string last_summary;            // The name of the last summary that it has.
    std::optional<RunState> idle_state;  // The run's state when it last had nothing to send.
  };

  absl::Status UploadRound(bool& has_more) ABSL_EXCLUSIVE_LOCKS_REQUIRED(upload_mutex_)
      ABSL_LOCKS_EXCLUDED(mutex_);
  std::optional<StoredRun> FindPending(const std::string& directory) ABSL_LOCKS_EXCLUDED(mutex_);
  std::vector<std::string> FindPendingSummaries(const std::string& directory, bool& is_one_coming)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status UploadSummaries(const std::string& directory)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(upload_mutex_) ABSL_LOCKS_EXCLUDED(mutex_);
  std::string DestinationOf(const std::string& directory) const;
  void SaveProgress(const std::string& directory) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status UploadRun(const StoredRun& run) ABSL_EXCLUSIVE_LOCKS_REQUIRED(upload_mutex_)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status UploadSegment(ReadableFile& segment, const std::string& to)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(upload_mutex_) ABSL_LOCKS_EXCLUDED(mutex_);
  void SetHealth(const absl::Status& health) ABSL_LOCKS_EXCLUDED(mutex_);
  Progress& ProgressOf(const std::string& directory) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string logdir_;
  const UploadOptions options_;

  // Held for a whole Upload(), so that only one thread at a time writes to the store.
  Mutex upload_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);

  // Never held during a call to the store.
  mutable Mutex mutex_;
  std::map<std::string, Progress> progress_ ABSL_GUARDED_BY(mutex_);  // By run directory.
  UploadStats stats_ ABSL_GUARDED_BY(mutex_);

  std::stop_source stop_;
  std::thread thread_;
};

}  // namespace graphtap
