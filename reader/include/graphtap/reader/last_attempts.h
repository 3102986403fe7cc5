#pragma once

#include <limits>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "graphtap/reader/value.h"

namespace graphtap {

// Finds, in one run, the values that a resumed job later wrote again: same tag, same step. Memory
// grows with the repeats alone.
class LastAttempts {
 public:
  // Pass all of the run's values to Learn(), and then again, in the same order, to IsLast().
  void Learn(const Value& value);
  bool IsLast(const Value& value);

 private:
  struct Series {
    int64_t highest_step = std::numeric_limits<int64_t>::min();
    uint64_t learnt = 0;
    uint64_t asked = 0;
    absl::flat_hash_map<int64_t, uint64_t> last_index_by_step;
  };

  absl::flat_hash_map<std::string, Series> series_;
};

}  // namespace graphtap
