#pragma once

#include <limits>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/manifest.pb.h"

namespace graphtap {

// What the manifest will say about a segment.
struct SegmentTally {
  // Takes note of one intact record.
  void Count(absl::string_view payload);

  proto::FinishedSegment Finish(const std::string& name) const;

  uint64_t bytes = 0;
  uint64_t records = 0;
  uint64_t last_sequence = 0;
  int64_t min_step = std::numeric_limits<int64_t>::max();
  int64_t max_step = std::numeric_limits<int64_t>::min();
  int64_t last_run_step = std::numeric_limits<int64_t>::min();  // Not as a graph counts.
  double min_wall_time = std::numeric_limits<double>::infinity();
  double max_wall_time = -std::numeric_limits<double>::infinity();
};

// Reads a whole segment.
absl::StatusOr<SegmentTally> TallySegment(ReadableFile& file);

}  // namespace graphtap
