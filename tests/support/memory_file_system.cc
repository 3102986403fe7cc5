#include "tests/support/memory_file_system.h"

#include <random>

#include <absl/strings/match.h>

#include "base/status.h"

namespace graphtap {
namespace {

std::string ParentOf(const std::string& path) {
  return path.substr(0, path.find('/') == std::string::npos ? 0 : path.rfind('/'));
}

absl::Status Missing(const std::string& path) { return absl::NotFoundError("there is no " + path); }

}  // namespace

class MemoryFileSystem::Handle final : public OwnedFile {
 public:
  Handle(MemoryFileSystem& files, std::string path, std::shared_ptr<Inode> inode, bool locks)
      : files_(files), path_(std::move(path)), inode_(std::move(inode)), locks_(locks) {}
  ~Handle() override {
    const MutexLock lock(files_.mutex_);
    if (locks_) inode_->is_locked = false;
  }

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override {
    const MutexLock lock(files_.mutex_);
    const size_t count = absl::ClippedSubstr(inode_->bytes, offset).copy(into.data(), into.size());
    files_.bytes_read += count;
    return count;
  }

  absl::StatusOr<FileInfo> Stat() override {
    const MutexLock lock(files_.mutex_);
    return inode_->info;
  }

  absl::StatusOr<size_t> AppendSome(absl::string_view data) override {
    Call call{"write", path_, data.size()};
    RETURN_IF_ERROR(files_.RunHook(call));
    const MutexLock lock(files_.mutex_);
    inode_->bytes.append(data.data(), call.accepted_bytes);
    files_.Touch(*inode_);
    return call.accepted_bytes;
  }

  absl::Status Sync() override { return files_.Sync(path_); }

  absl::Status Truncate(uint64_t size) override {
    const MutexLock lock(files_.mutex_);
    inode_->bytes.resize(size);
    files_.Touch(*inode_);
    return absl::OkStatus();
  }

 private:
  MemoryFileSystem& files_;
  const std::string path_;
  const std::shared_ptr<Inode> inode_;
  const bool locks_;
};

void MemoryFileSystem::SetHook(Hook hook) {
  const MutexLock lock(mutex_);
  hook_ = std::move(hook);
}

absl::Status MemoryFileSystem::RunHook(Call& call) {
  Hook hook;
  {
    const MutexLock lock(mutex_);
    hook = hook_;
  }
  return hook ? hook(call) : absl::OkStatus();
}

absl::Status MemoryFileSystem::RunHook(absl::string_view name, const std::string& path) {
  Call call{name, path};
  return RunHook(call);
}

void MemoryFileSystem::Touch(Inode& inode) {
  inode.info.size = inode.bytes.size();
  inode.info.modified = clock.Now() + absl::Nanoseconds(++changes_);
  if (inode.info.identity == 0) inode.info.identity = changes_;
}

// Makes `path` name `inode`. A null inode removes the name.
void MemoryFileSystem::Link(const std::string& path, std::shared_ptr<Inode> inode) {
  if (inode == nullptr) {
    names_.erase(path);
  } else {
    if (inode->info.identity == 0) Touch(*inode);
    names_[path] = std::move(inode);
  }
  if (const auto parent = names_.find(ParentOf(path)); parent != names_.end())
    Touch(*parent->second);
}

void MemoryFileSystem::CutPower(MemoryFileSystem& after, uint64_t seed) const {
  const MutexLock lock(mutex_);
  std::mt19937_64 random(seed);
  for (const auto& [path, inode] : synced_names_) {
    // A removal may reach the disk even though its directory was not synced.
    if (inode->info.is_directory || (!names_.contains(path) && random() % 2 == 0)) continue;
    const size_t synced = std::min(inode->synced_bytes, inode->bytes.size());
    after.Put(path, inode->bytes.substr(0, synced + random() % (inode->bytes.size() - synced + 1)));
  }
  after.clock.Jump(clock.Now() - after.clock.Now());
}

void MemoryFileSystem::Put(const std::string& path, absl::string_view contents) {
  const MutexLock lock(mutex_);
  LinkDirectories(ParentOf(path));
  Link(path, std::make_shared<Inode>(Inode{std::string(contents)}));
}

void MemoryFileSystem::Set(const std::string& path, absl::string_view contents) {
  const MutexLock lock(mutex_);
  names_.at(path)->bytes = std::string(contents);
  Touch(*names_.at(path));
}

void MemoryFileSystem::Append(const std::string& path, absl::string_view more) {
  Set(path, Get(path) + std::string(more));
}

std::string MemoryFileSystem::Get(const std::string& path) const {
  const MutexLock lock(mutex_);
  return names_.at(path)->bytes;
}

void MemoryFileSystem::RemoveTree(const std::string& directory) {
  const MutexLock lock(mutex_);
  std::erase_if(names_,
                [&](const auto& entry) { return absl::StartsWith(entry.first, directory + "/"); });
  Link(directory, nullptr);
}

absl::StatusOr<std::unique_ptr<ReadableFile>> MemoryFileSystem::OpenForReading(
    const std::string& path) {
  const MutexLock lock(mutex_);
  if (!names_.contains(path)) return Missing(path);
  return std::make_unique<Handle>(*this, path, names_[path], /*locks=*/false);
}

absl::StatusOr<std::unique_ptr<WritableFile>> MemoryFileSystem::OpenForWriting(
    const std::string& path, WriteMode mode) {
  return Open(path, mode);
}

absl::StatusOr<std::unique_ptr<OwnedFile>> MemoryFileSystem::CreateOwned(const std::string& path) {
  return Open(path, WriteMode::kCreate);
}

absl::StatusOr<std::unique_ptr<OwnedFile>> MemoryFileSystem::Open(const std::string& path,
                                                                  WriteMode mode) {
  RETURN_IF_ERROR(RunHook("open", path));
  const MutexLock lock(mutex_);
  if (!names_.contains(ParentOf(path))) return Missing(ParentOf(path));
  if (!names_.contains(path)) {
    Link(path, std::make_shared<Inode>());
  } else if (mode == WriteMode::kCreate) {
    return absl::AlreadyExistsError(path);
  } else if (mode == WriteMode::kLock && names_[path]->is_locked) {
    return absl::UnavailableError(path);
  } else if (mode != WriteMode::kAppend) {
    names_[path]->bytes.clear();
    names_[path]->synced_bytes = 0;
    Touch(*names_[path]);
  }
  const bool locks = mode == WriteMode::kLock;
  if (locks) names_[path]->is_locked = true;
  return std::make_unique<Handle>(*this, path, names_[path], locks);
}

absl::StatusOr<FileInfo> MemoryFileSystem::Stat(const std::string& path) {
  const MutexLock lock(mutex_);
  if (!names_.contains(path)) return Missing(path);
  return names_[path]->info;
}

absl::StatusOr<std::vector<DirectoryEntry>> MemoryFileSystem::List(const std::string& directory) {
  const MutexLock lock(mutex_);
  if (!names_.contains(directory)) return Missing(directory);
  std::vector<DirectoryEntry> entries;
  for (const auto& [path, inode] : names_) {
    if (ParentOf(path) == directory)
      entries.push_back({path.substr(directory.size() + 1), inode->info.is_directory});
  }
  std::ranges::reverse(entries);  // No order is promised.
  return entries;
}

absl::StatusOr<bool> MemoryFileSystem::IsLocked(const std::string& path) {
  const MutexLock lock(mutex_);
  if (!names_.contains(path)) return Missing(path);
  return names_[path]->is_locked;
}

absl::Status MemoryFileSystem::CreateDirectories(const std::string& path) {
  const MutexLock lock(mutex_);
  LinkDirectories(path);
  return absl::OkStatus();
}

void MemoryFileSystem::LinkDirectories(const std::string& path) {
  if (path.empty() || names_.contains(path)) return;
  LinkDirectories(ParentOf(path));
  Link(path, std::make_shared<Inode>(Inode{.info = {.is_directory = true}}));
}

absl::Status MemoryFileSystem::Rename(const std::string& from, const std::string& to) {
  RETURN_IF_ERROR(RunHook("rename", from));
  const MutexLock lock(mutex_);
  if (!names_.contains(from)) return Missing(from);
  Link(to, names_[from]);
  Link(from, nullptr);
  return absl::OkStatus();
}

absl::Status MemoryFileSystem::Remove(const std::string& path) {
  RETURN_IF_ERROR(RunHook("remove", path));
  const MutexLock lock(mutex_);
  if (!names_.contains(path)) return Missing(path);
  Link(path, nullptr);
  return absl::OkStatus();
}

absl::Status MemoryFileSystem::Sync(const std::string& path) {
  Call call{"sync", path};
  RETURN_IF_ERROR(RunHook(call));
  const MutexLock lock(mutex_);
  // Directories themselves are never lost here, so there is nothing to do for a parent.
  if (call.is_ignored || absl::EndsWith(path, "..")) return absl::OkStatus();
  if (!names_.contains(path)) return Missing(path);
  names_[path]->synced_bytes = names_[path]->bytes.size();
  std::erase_if(synced_names_, [&](const auto& entry) { return ParentOf(entry.first) == path; });
  for (const auto& entry : names_) {
    if (ParentOf(entry.first) == path) synced_names_.insert(entry);
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> MemoryFileSystem::FreeBytes(const std::string& /*directory*/) {
  const MutexLock lock(mutex_);
  uint64_t free = capacity;
  for (const auto& [path, inode] : names_) free -= std::min<uint64_t>(free, inode->bytes.size());
  return free;
}

}  // namespace graphtap
