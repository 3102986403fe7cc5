#include "writer/segments/syncer.h"

#include "base/shortage.h"

namespace graphtap {

absl::Status SyncAll(FileSystem& files, const Paths& paths) {
  absl::Status result;
  for (const std::string& path : paths) {
    const absl::Status status = files.Sync(path);
    // A parent directory that we may not read needs no sync, since we cannot have made it.
    if (!absl::IsNotFound(status) && !absl::IsPermissionDenied(status)) result.Update(status);
  }
  return result;
}

Syncer::~Syncer() {
  {
    const MutexLock lock(mutex_);
    is_ending_ = true;
    work_.Signal();
  }
  if (thread_.joinable()) thread_.join();
}

void Syncer::Request(Paths paths) {
  constexpr size_t kMaxRequested = 1024;
  constexpr int kDirectories = 3;  // The run and its two parents, which sort before the segments.
  if (!thread_.joinable() && !StartThread(thread_, [this] { RunThread(); }).ok()) {
    Sync(paths);
    return;
  }
  const MutexLock lock(mutex_);
  requested_.merge(paths);
  // Requests pile up behind a sync that hangs. The oldest segments are then left out.
  while (requested_.size() > kMaxRequested)
    requested_.erase(std::next(requested_.begin(), kDirectories));
  work_.Signal();
}

void Syncer::RunThread() {
  const MutexLock lock(mutex_);
  while (true) {
    while (requested_.empty() && !is_ending_) work_.Wait(mutex_);
    if (requested_.empty()) return;
    Paths paths;
    paths.swap(requested_);
    const MutexUnlock unlock(mutex_);
    Sync(paths);
  }
}

void Syncer::Sync(const Paths& paths) {
  if (const absl::Status status = SyncAll(files_, paths); !status.ok()) on_failure_(status);
}

}  // namespace graphtap
