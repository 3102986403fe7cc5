#pragma once

#include <map>
#include <optional>

#include "reader/events/summary_decoder.h"
#include "reader/runs/directory.h"

namespace graphtap {

// Finds the kind that a tag's first value names, for a reader that started further on in the run.
// It reads from the run's start only as far as it must, and goes on from there for the next tag.
class FirstValues {
 public:
  // `files` must outlive it.
  FirstValues(RunLocation location, FileSystem* files)
      : location_(std::move(location)), files_(files) {
    if (location_.has_other_readers) location_.only_file.clear();
  }

  // Returns nothing if the files cannot be read, or no longer have the tag.
  std::optional<Kind> operator()(absl::string_view tag);

 private:
  absl::Status ReadUntil(absl::string_view tag, const std::string& name);

  RunLocation location_;
  FileSystem* files_;
  SummaryDecoder summaries_;
  std::map<std::string, uint64_t> offsets_;  // By file.
};

}  // namespace graphtap
