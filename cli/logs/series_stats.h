#pragma once

#include <string>
#include <vector>

#include "graphtap/reader/value.h"

namespace graphtap {

// What `ls` says about one tag of one run, in bounded memory.
class SeriesStats {
 public:
  void Add(const Value& value);

  // Draws a scalar series in up to 32 block characters, with "!" where it was not finite.
  std::string Sparkline() const;

  Value last;  // The last value, without its strings.
  std::string last_text;
  int64_t first_step = 0;
  uint64_t count = 0;
  uint64_t bytes = 0;

 private:
  // Each sum is of `span_` points in a row, except that the last may be of fewer.
  std::vector<double> sums_;
  uint64_t span_ = 1;
  uint64_t points_ = 0;
};

}  // namespace graphtap
