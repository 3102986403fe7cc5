#pragma once

#include <cstdint>

namespace graphtap {

// Adjacent records of a file: those that start from `begin` up to, and not including, `end`.
struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;
};

}  // namespace graphtap
