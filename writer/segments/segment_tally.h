#pragma once

#include <limits>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/manifest.pb.h"

namespace graphtap {

// What the manifest will say about a segment.
struct SegmentTally {
  // Adds one intact record to everything but `bytes`.
  void Count(absl::string_view payload);

  // Returns the manifest entry for the segment.
  proto::FinishedSegment Finish(const std::string& name) const;

  uint64_t bytes = 0;
  uint64_t records = 0;
  uint64_t last_sequence = 0;
  int64_t min_step = std::numeric_limits<int64_t>::max();
  int64_t max_step = std::numeric_limits<int64_t>::min();
  // The highest step that the writer numbered. Unlike `max_step`, it ignores a graph's own steps.
  int64_t last_run_step = std::numeric_limits<int64_t>::min();
  double min_wall_time = std::numeric_limits<double>::infinity();
  double max_wall_time = -std::numeric_limits<double>::infinity();
};

// Reads a whole segment, and counts its records.
absl::StatusOr<SegmentTally> TallySegment(ReadableFile& file);

}  // namespace graphtap
