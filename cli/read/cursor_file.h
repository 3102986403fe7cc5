#pragma once

#include <string>

#include "graphtap/reader/log_reader.h"

namespace graphtap {

// Keeps a reader's cursor in a file. With an empty path it does nothing.
class CursorFile {
 public:
  explicit CursorFile(std::string path) : path_(std::move(path)) {}

  // Empty if there is no file yet.
  absl::StatusOr<std::string> Load() const;

  // Call it once a batch has been delivered. It saves, unless that would take over a fifth of the
  // time; Save() then catches up.
  absl::Status Delivered(const LogReader& reader);
  absl::Status Save(const LogReader& reader);

 private:
  const std::string path_;
  bool is_behind_ = true;
  absl::Duration next_save_;
};

}  // namespace graphtap
