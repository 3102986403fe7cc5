#include "base/cgroup.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include <absl/strings/str_split.h>

namespace graphtap {
namespace {

namespace fs = std::filesystem;

// Returns the positive numbers that a file starts with. So "max" and "-1", which mean no limit,
// give none, and so does a missing file.
std::vector<int64_t> ReadNumbers(const fs::path& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

// Tightens `limits` by the files of one group. Each version has its own names for them.
void ApplyGroup(const fs::path& group, CgroupLimits& limits) {
  std::vector<int64_t> quota = ReadNumbers(group / "cpu.max");
  for (const char* const name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"})
    std::ranges::copy(ReadNumbers(group / name), std::back_inserter(quota));
  if (quota.size() == 2) {
    const auto cores =
        static_cast<int>(std::min<int64_t>((quota[0] - 1) / quota[1] + 1, INT32_MAX));
    limits.cores = std::min(cores, limits.cores.value_or(cores));
  }

  // Version 1 writes "no limit" as the largest whole number of pages.
  constexpr uint64_t kUnlimited = uint64_t{1} << 62;
  for (const char* const name : {"memory.max", "memory.limit_in_bytes"}) {
    for (const uint64_t bytes : ReadNumbers(group / name)) {
      if (bytes < limits.memory_bytes.value_or(kUnlimited)) limits.memory_bytes = bytes;
    }
  }
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream groups(fs::path(root) / "proc/self/cgroup");
  // Each line is ID:CONTROLLERS:PATH. Version 2 has one line, with no controllers.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    // A container may have its own group mounted as the top one, and then the path leads nowhere.
    fs::path group = fs::path(root) / "sys/fs/cgroup" / fields[1];
    ApplyGroup(group, limits);
    for (const fs::path& name : fs::path(fields[2]).relative_path()) {
      group /= name;
      ApplyGroup(group, limits);
    }
  }
  return limits;
}

const CgroupLimits& OwnCgroupLimits() {
  static const CgroupLimits kLimits = ReadCgroupLimits("/");
  return kLimits;
}

}  // namespace graphtap
