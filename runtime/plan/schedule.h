#pragma once

#include "runtime/plan/body.h"

namespace graphtap {

// The order in which a body's ops run. The ops of a TensorFlow 1 loop stand together, so that the
// executor can go over them again for each iteration.
struct Schedule {
  struct Loop {
    int begin = 0;  // Both are positions in `order`.
    int end = 0;
    std::vector<int> invariants;  // The Enter ops whose outputs last for every iteration.
  };

  std::vector<int> order;
  std::vector<Loop> loops;  // An inner loop comes before the one that holds it.
};

absl::StatusOr<Schedule> MakeSchedule(const Body& body);

}  // namespace graphtap
