#pragma once

#include <functional>
#include <set>
#include <thread>

#include "graphtap/base/file_system.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

using Paths = std::set<std::string>;

// Syncs each path, and returns the first failure. A missing file is not one: it was archived or
// deleted, and needs no sync.
absl::Status SyncAll(FileSystem& files, const Paths& paths);

// Syncs on a thread of its own, so that writing goes on meanwhile. Requests that come during a sync
// share the next one.
class Syncer {
 public:
  Syncer(FileSystem* files, std::function<void(const absl::Status&)> on_failure)
      : files_(*files), on_failure_(std::move(on_failure)) {}

  // Waits for the syncs that were requested.
  ~Syncer();

  // Starts a sync of `paths`. Always call it from the same thread. If the system refuses to start
  // another thread, the call does the sync itself.
  void Request(Paths paths) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void RunThread() ABSL_LOCKS_EXCLUDED(mutex_);
  void Sync(const Paths& paths) ABSL_LOCKS_EXCLUDED(mutex_);

  FileSystem& files_;
  const std::function<void(const absl::Status&)> on_failure_;

  Mutex mutex_;
  CondVar work_;
  Paths requested_ ABSL_GUARDED_BY(mutex_);
  bool is_ending_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;  // Started by the first request.
};

}  // namespace graphtap
