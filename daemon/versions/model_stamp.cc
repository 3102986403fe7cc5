#include "daemon/versions/model_stamp.h"

#include <filesystem>

#include <absl/hash/hash.h>
#include <absl/strings/match.h>

#include "base/units.h"
#include "graphtap/base/file_system.h"
#include "runtime/load/model_file.h"

namespace graphtap {
namespace {

// The limit on depth also ends a loop of symbolic links.
constexpr int kMaxDepth = 8;

std::vector<DirectoryEntry> ListOrNothing(const std::string& directory) {
  return LocalFileSystem().List(directory).value_or(std::vector<DirectoryEntry>());
}

using FileHash = uint64_t (*)(const std::string& path, const FileInfo& info);

uint64_t HashMetadata(const std::string& path, const FileInfo& info) {
  return absl::HashOf(path, info.size, info.modified);
}

uint64_t HashContents(const std::string& path, const FileInfo& info) {
  const auto file = LocalFileSystem().OpenForReading(path);
  if (!file.ok()) return HashMetadata(path, info);
  std::string block(std::min<uint64_t>(info.size, kMiB), '\0');
  uint64_t hash = absl::HashOf(path);
  for (uint64_t offset = 0; offset < info.size; offset += block.size()) {
    const size_t size = (*file)->Read(offset, block).value_or(0);
    hash = absl::HashOf(hash, absl::string_view(block).substr(0, size));
  }
  return hash;
}

uint64_t HashTree(const std::string& path, FileHash hash, int depth = kMaxDepth) {
  const absl::StatusOr<FileInfo> info = LocalFileSystem().Stat(path);
  if (!info.ok() || depth == 0) return 0;
  if (!info->is_directory) return hash(path, *info);
  uint64_t sum = 0;
  for (const DirectoryEntry& entry : ListOrNothing(path))
    sum += HashTree(JoinPath(path, entry.name), hash, depth - 1);
  return sum;
}

uint64_t HashModel(const std::string& path, bool is_version, FileHash hash) {
  const absl::StatusOr<ModelFile> model = ModelFile::Find(path);
  if (!model.ok()) return 0;
  uint64_t sum = HashTree(model->path, hash);
  const std::string directory = model->directory();
  if (model->kind == ModelFile::Kind::kSavedModel) {
    for (const char* const part : {"variables", "assets", "assets.extra"})
      sum += HashTree(JoinPath(directory, part), hash);
  } else if (model->kind == ModelFile::Kind::kOnnx) {
    // External data can have any name, but exporters give it that of the model and a suffix.
    const std::string name = std::filesystem::path(model->path).filename();
    for (const DirectoryEntry& entry : ListOrNothing(directory)) {
      if (is_version || absl::StartsWith(entry.name, name))
        sum += HashTree(JoinPath(directory, entry.name), hash);
    }
  }
  return sum;
}

}  // namespace

uint64_t StampModel(const std::string& path, bool is_version) {
  return HashModel(path, is_version, HashMetadata);
}

uint64_t DigestModel(const std::string& path, bool is_version) {
  return HashModel(path, is_version, HashContents);
}

}  // namespace graphtap
