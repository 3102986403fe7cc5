#pragma once

#include "graphtap/base/file_system.h"
#include "proto/segment_name.h"

namespace graphtap {

// Where the last writer of a run left off.
struct RunPosition {
  SegmentName last_segment;
  int64_t next_step = 0;
  uint64_t last_sequence = 0;
  int64_t segments = 0;  // How many segments the run still has.
};

// Finds the position without changing any file, and so needs no lock.
absl::StatusOr<RunPosition> ReadRunPosition(FileSystem& files, const std::string& directory);

// Finds the position and brings the manifest up to date: it adds the segments that a crash kept
// out, and removes most deleted ones. Changes no segment. The caller must hold the run's lock.
absl::StatusOr<RunPosition> RecoverRun(FileSystem& files, const std::string& directory);

}  // namespace graphtap
