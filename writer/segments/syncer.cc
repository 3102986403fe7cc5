#include "writer/segments/syncer.h"

#include "base/shortage.h"

namespace graphtap {

absl::Status SyncAll(FileSystem& files, const Paths& paths) {
  absl::Status result;
  for (const std::string& path : paths) {
    const absl::Status status = files.Sync(path);
    // Nor does a parent directory that we may not read, since we cannot have made it.
    if (!absl::IsNotFound(status) && !absl::IsPermissionDenied(status)) result.Update(status);
  }
  return result;
}

Syncer::~Syncer() {
  std::unique_lock lock(mutex_);
  is_ending_ = true;
  wake_.notify_one();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

void Syncer::Request(Paths paths) {
  constexpr size_t kMaxRequested = 1024;
  if (!thread_.joinable() && !StartThread(thread_, [this] { Work(); }).ok()) return Sync(paths);
  const std::lock_guard lock(mutex_);
  requested_.merge(paths);
  // Behind a sync that hangs, the oldest segments give way. The directories sort before them.
  while (requested_.size() > kMaxRequested) requested_.erase(std::next(requested_.begin(), 3));
  wake_.notify_one();
}

void Syncer::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [&] { return !requested_.empty() || is_ending_; });
    if (requested_.empty()) return;
    const Paths paths = std::exchange(requested_, {});
    lock.unlock();
    Sync(paths);
    lock.lock();
  }
}

void Syncer::Sync(const Paths& paths) {
  if (const absl::Status status = SyncAll(files_, paths); !status.ok()) on_failure_(status);
}

}  // namespace graphtap
