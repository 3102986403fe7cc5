#include "cli/logs/log_files.h"

#include <cstdlib>

namespace graphtap {

FileSystem& LogFiles() {
  static const std::unique_ptr<FileSystem> kFiles = MakeStoreFileSystem();
  return *kFiles;
}

FileSystem& FollowedLogFiles() {
  static const std::unique_ptr<FileSystem> kFiles = MakeStoreFileSystem({absl::Seconds(2)});
  return *kFiles;
}

SummaryPlaces FindSummaryPlaces() {
  const auto variable = [](const char* name) {
    return absl::NullSafeStringView(std::getenv(name));
  };
  SummaryPlaces places{.is_enabled = variable("GRAPHTAP_SUMMARIES") != "off"};
  if (!variable("GRAPHTAP_CACHE").empty()) {
    places.cache = JoinPath(variable("GRAPHTAP_CACHE"), "summaries");
  } else if (!variable("XDG_CACHE_HOME").empty()) {
    places.cache = JoinPath(variable("XDG_CACHE_HOME"), "graphtap/summaries");
  } else if (!variable("HOME").empty()) {
    places.cache = JoinPath(variable("HOME"), ".cache/graphtap/summaries");
  }
  return places;
}

ReadOptions LogReadOptions() { return {.files = &LogFiles(), .summaries = FindSummaryPlaces()}; }

}  // namespace graphtap
