#include "runtime/checkpoint/bundle_commit.h"

#include "base/status.h"
#include "base/units.h"

namespace graphtap {
namespace {

std::string LockPath(const std::string& prefix) { return prefix + ".lock"; }

}  // namespace

absl::StatusOr<std::unique_ptr<BundleCommit>> BundleCommit::Begin(FileSystem& files,
                                                                  const std::string& prefix) {
  RETURN_IF_ERROR(files.CreateDirectories(DirectoryOfPrefix(prefix)));
  ASSIGN_OR_RETURN(auto lock, files.OpenForWriting(LockPath(prefix), WriteMode::kLock));
  return std::unique_ptr<BundleCommit>(new BundleCommit(files, prefix, std::move(lock)));
}

BundleCommit::~BundleCommit() {
  for (const std::string& path : {draft_path(), IndexPath(prefix_) + ".tmp", LockPath(prefix_)})
    files_.Remove(path).IgnoreError();
}

// Returns how many shards the old checkpoint has, or nothing if there is none to keep.
absl::StatusOr<std::optional<int>> BundleCommit::CountOldShards() const {
  const absl::StatusOr<BundleIndex> old = ReadBundleIndex(files_, prefix_);
  if (old.ok()) return old->shard_count;
  if (absl::IsNotFound(old.status()) || absl::IsDataLoss(old.status())) return std::nullopt;
  return old.status();
}

absl::Status BundleCommit::Finish(BundleIndex index, const std::vector<std::string>& shards) {
  // An earlier commit may have stopped before its index was safe from a power cut, which would
  // bring back the one before it.
  RETURN_IF_ERROR(files_.Sync(DirectoryOfPrefix(prefix_)));
  ASSIGN_OR_RETURN(const std::optional<int> old_count, CountOldShards());
  const int count = index.shard_count = static_cast<int>(shards.size());
  if (old_count != count) return Replace(index, shards, old_count);

  ++index.shard_count;
  RETURN_IF_ERROR(Replace(index, shards, old_count));
  std::vector<std::string> interim(count);
  for (int id = 0; id < count; ++id) interim[id] = ShardPath(prefix_, id, count + 1);
  --index.shard_count;
  return Replace(index, interim, count + 1);
}

absl::Status BundleCommit::Replace(const BundleIndex& index, const std::vector<std::string>& shards,
                                   std::optional<int> old_count) {
  const std::vector<std::string> old_shards =
      old_count ? ListShards(*old_count) : std::vector<std::string>();
  for (int id = 0; id < std::ssize(shards); ++id) {
    const std::string path = ShardPath(prefix_, id, index.shard_count);
    // A shard of the old checkpoint must stay where it is for as long as that one counts.
    RETURN_IF_ERROR(IsAmong(shards[id], old_shards) ? Copy(shards[id], path)
                                                    : files_.Rename(shards[id], path));
  }
  // The names of the shards must survive a power cut before the index that needs them can.
  const std::string directory = DirectoryOfPrefix(prefix_);
  RETURN_IF_ERROR(files_.Sync(directory));
  // A crash before this leaves the old checkpoint, and one after it the new.
  RETURN_IF_ERROR(ReplaceFile(files_, IndexPath(prefix_), SerializeBundleIndex(index)));
  RETURN_IF_ERROR(files_.Sync(directory));
  for (const std::string& path : old_shards) files_.Remove(path).IgnoreError();
  return absl::OkStatus();
}

// Lists the shards by reading the directory, since a damaged index can claim any number.
std::vector<std::string> BundleCommit::ListShards(int count) const {
  const std::string directory = DirectoryOfPrefix(prefix_);
  const size_t most = files_.List(directory).value_or(std::vector<DirectoryEntry>()).size();
  std::vector<std::string> paths;
  for (int id = 0; id < count && paths.size() < most; ++id)
    paths.push_back(ShardPath(prefix_, id, count));
  return paths;
}

// Compares files and not paths, because two prefixes can spell one file in different ways.
bool BundleCommit::IsAmong(const std::string& path, const std::vector<std::string>& others) const {
  const auto name_of = [](absl::string_view whole) { return whole.substr(whole.rfind('/') + 1); };
  return std::ranges::any_of(others, [&](const std::string& other) {
    if (name_of(path) != name_of(other)) return false;
    const absl::StatusOr<FileInfo> first = files_.Stat(path);
    const absl::StatusOr<FileInfo> second = files_.Stat(other);
    return !first.ok() || !second.ok() || first->identity == second->identity;
  });
}

absl::Status BundleCommit::Copy(const std::string& from, const std::string& to) {
  ASSIGN_OR_RETURN(const auto source, files_.OpenForReading(from));
  ASSIGN_OR_RETURN(const auto copy, files_.OpenForWriting(draft_path(), WriteMode::kOverwrite));
  std::string piece(kMiB, '\0');
  for (uint64_t offset = 0, size = piece.size(); size == piece.size(); offset += size) {
    ASSIGN_OR_RETURN(size, source->Read(offset, piece));
    RETURN_IF_ERROR(copy->Append({piece.data(), size}));
  }
  RETURN_IF_ERROR(copy->Sync());
  return files_.Rename(draft_path(), to);
}

}  // namespace graphtap
