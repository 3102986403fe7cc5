// Which files an infeed has, and how far it has read each.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/data/row_file.h"

namespace graphtap {

struct FileMark {
  // The size of a finished file whose end is not known. Such a file is never opened again.
  static constexpr uint64_t kUnknownSize = INT64_MAX;

  FilePosition within;
  uint64_t size = 0;         // The file's size when it was last opened.
  bool is_finished = false;  // It was read to its end, and seemed complete.

  // A checksum of the file's first bytes tells it from another file of the same name.
  uint32_t head_bytes = 0;
  uint32_t head_checksum = 0;

  uint64_t identity = 0;  // As in FileInfo, to know the file under another name. 0 if unknown.

  std::optional<InfeedConfig::Format> format;  // The format that its first name implied.
};

// What a batch changes in an InputPosition. A whole position is too large to copy for each batch.
struct InputAdvance {
  int64_t epoch = 0;

  // If this is set, the position first forgets all its files, and takes this as its directory.
  std::optional<std::string> starts_over_in;

  // The new mark of each file that changed. A file with no mark is forgotten.
  std::map<std::string, std::optional<FileMark>> files;
};

// How far a job has read. Paths are absolute.
struct InputPosition {
  void Apply(InputAdvance advance);

  int64_t epoch = 0;
  std::map<std::string, FileMark> files;  // Those that this epoch has begun.

  // Where the config was. A checkpoint of format version 1 has none, and has only the last file
  // that was begun: those whose names sort before it byte by byte had been read.
  std::string directory;
};

// Lists the files in name order, with numbers sorted by value. Unless the infeed follows, each
// pattern must match.
absl::StatusOr<std::vector<std::string>> ListInputFiles(const InfeedConfig& config);

// Gives a checkpoint's position the paths that its files now have among `paths`, since they may
// have moved with the config.
InputPosition Relocate(const InputPosition& saved, const InfeedConfig& config,
                       const std::vector<std::string>& paths);

}  // namespace graphtap
