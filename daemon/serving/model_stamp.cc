#include "daemon/serving/model_stamp.h"

#include <filesystem>

#include <absl/hash/hash.h>
#include <absl/strings/match.h>

#include "graphtap/base/file_system.h"
#include "runtime/model_file.h"

namespace graphtap {
namespace {

// It also ends a loop of links.
constexpr int kMaxDepth = 8;

std::vector<DirectoryEntry> ListOrNothing(const std::string& directory) {
  return LocalFileSystem().List(directory).value_or(std::vector<DirectoryEntry>());
}

uint64_t StampTree(const std::string& path, int depth = kMaxDepth) {
  const absl::StatusOr<FileInfo> info = LocalFileSystem().Stat(path);
  if (!info.ok() || depth == 0) return 0;
  if (!info->is_directory) return absl::HashOf(path, info->size, info->modified);
  uint64_t sum = 0;
  for (const DirectoryEntry& entry : ListOrNothing(path))
    sum += StampTree(JoinPath(path, entry.name), depth - 1);
  return sum;
}

}  // namespace

uint64_t StampModel(const std::string& path, bool is_version) {
  const absl::StatusOr<ModelFile> model = ModelFile::Find(path);
  if (!model.ok()) return 0;
  uint64_t sum = StampTree(model->path);
  const std::string directory = model->directory();
  if (model->kind == ModelFile::Kind::kSavedModel) {
    for (const char* const part : {"variables", "assets", "assets.extra"})
      sum += StampTree(JoinPath(directory, part));
  } else if (model->kind == ModelFile::Kind::kOnnx) {
    // External data can have any name, but exporters give it that of the model and a suffix.
    const std::string name = std::filesystem::path(model->path).filename();
    for (const DirectoryEntry& entry : ListOrNothing(directory)) {
      if (is_version || absl::StartsWith(entry.name, name))
        sum += StampTree(JoinPath(directory, entry.name));
    }
  }
  return sum;
}

}  // namespace graphtap
