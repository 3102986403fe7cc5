#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "graphtap/reader/value.h"

namespace graphtap {

// Which values to read. A value must pass every part, and match any one entry of a list that is
// not empty.
struct Filter {
  // Shell patterns, in which * also matches a slash.
  std::vector<std::string> runs;
  std::vector<std::string> tags;
  std::vector<std::string> nodes;

  std::vector<Kind> kinds;

  // Both ends count.
  int64_t min_step = std::numeric_limits<int64_t>::min();
  int64_t max_step = std::numeric_limits<int64_t>::max();
  double min_wall_time = -std::numeric_limits<double>::infinity();
  double max_wall_time = std::numeric_limits<double>::infinity();

  // An RE2 expression to find in the text or the tag.
  std::string grep;

  // Ids of served requests. What a batch printed belongs to each request in it.
  std::vector<std::string> requests;

  bool operator==(const Filter&) const = default;
};

}  // namespace graphtap
