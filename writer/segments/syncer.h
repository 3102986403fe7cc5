#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "graphtap/base/file_system.h"

namespace graphtap {

using Paths = std::set<std::string>;

// Syncs each in turn. One that has gone was archived or deleted, and needs no sync.
absl::Status SyncAll(FileSystem& files, const Paths& paths);

// Syncs on a thread of its own, so that writing goes on meanwhile. Requests that come during a sync
// share the next one.
class Syncer {
 public:
  Syncer(FileSystem* files, std::function<void(const absl::Status&)> on_failure)
      : files_(*files), on_failure_(std::move(on_failure)) {}

  // Finishes what was requested.
  ~Syncer();

  // From one thread only. If the system refuses a thread, this one does the sync.
  void Request(Paths paths);

 private:
  void Work();
  void Sync(const Paths& paths);

  FileSystem& files_;
  const std::function<void(const absl::Status&)> on_failure_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Paths requested_;
  bool is_ending_ = false;
  std::thread thread_;  // Started by the first request.
};

}  // namespace graphtap
