#pragma once

#include <absl/time/time.h>

namespace graphtap {

// The source of time, so that tests can set it. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;

  // Calendar time, for timestamps. It can jump in either direction.
  virtual absl::Time Now() const = 0;

  // Time since some fixed moment, for ages and deadlines. It never goes back.
  virtual absl::Duration Elapsed() const = 0;
};

// The operating system's clock. It lasts as long as the process.
const Clock& SystemClock();

// Seconds since 1970, as an Event's wall_time counts them.
inline double ToWallTime(absl::Time time) {
  return static_cast<double>(absl::ToUnixMicros(time)) / 1e6;
}

}  // namespace graphtap
