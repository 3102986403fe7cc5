#include "daemon/data/input_files.h"

#include <glob.h>

#include <cstring>
#include <filesystem>
#include <set>

namespace graphtap {
namespace {

using Path = std::filesystem::path;

std::string Absolute(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored).lexically_normal();
}

// Returns the path in `paths` that shares the most trailing components with `old`, or else `old`.
std::string FindByEnding(const std::string& old, const std::vector<std::string>& paths) {
  std::string best = old;
  int64_t most_parts = 0;
  for (const std::string& path : paths) {
    const auto differs = std::mismatch(old.rbegin(), old.rend(), path.rbegin(), path.rend()).first;
    const int64_t parts = std::count(old.rbegin(), differs, '/');
    if (parts > most_parts || path == old) best = path;
    if (path == old) break;
    most_parts = std::max(most_parts, parts);
  }
  return best;
}

void AddFilesOfVersion1(const std::string& last, const FileMark& mark,
                        const std::vector<std::string>& paths, InputPosition& position) {
  const std::string moved = FindByEnding(last, paths);
  position.files[moved] = mark;
  for (const std::string& path : paths) {
    if (path < moved) position.files[path] = {.size = FileMark::kUnknownSize, .is_finished = true};
  }
}

}  // namespace

void InputPosition::Apply(InputAdvance advance) {
  epoch = advance.epoch;
  if (advance.starts_over_in) {
    files.clear();
    directory = *std::move(advance.starts_over_in);
  }
  for (const auto& [path, mark] : advance.files) {
    if (mark) {
      files[path] = *mark;
    } else {
      files.erase(path);
    }
  }
}

absl::StatusOr<std::vector<std::string>> ListInputFiles(const InfeedConfig& config) {
  if (!config.arrays.empty()) return std::vector{Absolute(config.arrays[0].second)};
  std::vector<std::string> paths;
  for (const std::string& pattern : config.files) {
    glob_t found{};
    const int result = glob(pattern.c_str(), GLOB_MARK | GLOB_NOSORT, nullptr, &found);
    for (const absl::string_view path : std::span(found.gl_pathv, found.gl_pathc)) {
      if (path.back() != '/') paths.push_back(Absolute(std::string(path)));
    }
    globfree(&found);
    if (result != 0 && !config.follow)
      return absl::NotFoundError("no readable file matches " + pattern);
  }
  std::ranges::sort(paths, [](const std::string& first, const std::string& second) {
    return strverscmp(first.c_str(), second.c_str()) < 0;
  });
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

InputPosition Relocate(const InputPosition& saved, const InfeedConfig& config,
                       const std::vector<std::string>& paths) {
  InputPosition position{.epoch = saved.epoch, .directory = Absolute(config.directory)};
  const std::set<absl::string_view> present(paths.begin(), paths.end());
  for (const auto& [path, mark] : saved.files) {
    if (saved.directory.empty()) {
      AddFilesOfVersion1(path, mark, paths, position);
      continue;
    }
    const std::string moved =
        Absolute(position.directory / Path(path).lexically_relative(saved.directory));
    position.files[present.contains(path) || !present.contains(moved) ? path : moved] = mark;
  }
  return position;
}

}  // namespace graphtap
