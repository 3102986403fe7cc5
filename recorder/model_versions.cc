#include "recorder/model_versions.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "graphtap/base/file_system.h"
#include "runtime/load/model_file.h"

namespace graphtap {

std::optional<std::map<int64_t, std::string>> ListVersions(const std::string& path) {
  const auto entries = LocalFileSystem().List(path);
  if (!entries.ok() || ModelFile::Find(path).ok()) return std::nullopt;
  std::map<int64_t, std::string> versions;
  for (const DirectoryEntry& entry : *entries) {
    if (int64_t number = 0; entry.is_directory &&
                            std::ranges::all_of(entry.name, absl::ascii_isdigit) &&
                            absl::SimpleAtoi(entry.name, &number)) {
      std::string& kept = versions[number];
      kept = std::max(kept, JoinPath(path, entry.name));
    }
  }
  return versions;
}

}  // namespace graphtap
