#pragma once

#include <array>
#include <cstdint>
#include <string>

#include <absl/time/time.h>

#include "graphtap/reader/request_counts.h"

namespace graphtap {

// How a job's requests of the last five minutes ended, for a verdict on its health. Times are on
// Clock::Elapsed().
class RecentReplies {
 public:
  void Add(absl::Duration now, Outcome outcome, bool is_slow);

  // Says what is wrong with them, or returns "" if nothing is.
  std::string FindTrouble(absl::Duration now) const;

 private:
  // The requests of ten seconds. Those that never reached the model say nothing about it.
  struct Slice {
    int64_t number = 0;
    uint64_t ran = 0;
    uint64_t model_errors = 0;
    uint64_t nonfinite = 0;
    uint64_t slow = 0;
  };

  std::array<Slice, 30> slices_;
};

}  // namespace graphtap
