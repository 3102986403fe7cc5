#pragma once

#include <string>

#include "graphtap/reader/log_reader.h"

namespace graphtap {

// Keeps one reader's position in a file. A save appends only what changed, so it costs as little in
// a log of a million files as in a log of one. Not thread-safe.
class CursorFile {
 public:
  // `files` must outlive it.
  explicit CursorFile(std::string path, FileSystem& files = LocalFileSystem())
      : path_(std::move(path)), files_(files) {}

  // Returns the position, for ReadOptions::cursor. It is empty if there is no file yet.
  absl::StatusOr<std::string> Load() const;

  // Saves the position. Call it once a batch has been delivered. The position then survives kill
  // -9. After power loss it may be an earlier one.
  absl::Status Save(LogReader& reader);

 private:
  absl::Status Rewrite(const LogReader& reader);

  const std::string path_;
  FileSystem& files_;
  FileInfo saved_;          // What the file was like after the last save.
  uint64_t max_bytes_ = 0;  // Past this size it is written anew.
};

}  // namespace graphtap
