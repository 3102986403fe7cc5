#pragma once

#include "graphtap/base/file_system.h"
#include "proto/segment_name.h"

namespace graphtap {

// Where the last writer of a run left off.
struct RunPosition {
  SegmentName last_segment;
  int64_t next_step = 0;
  uint64_t last_sequence = 0;
  int64_t segments = 0;  // That are still there.
};

// Changes nothing, and so needs no lock.
absl::StatusOr<RunPosition> ReadRunPosition(FileSystem& files, const std::string& directory);

// Enters every segment in the manifest, reading those that a crash kept out of it, and takes
// out most deleted ones. Changes no segment. The caller holds the run's lock.
absl::StatusOr<RunPosition> RecoverRun(FileSystem& files, const std::string& directory);

}  // namespace graphtap
