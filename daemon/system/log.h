// The daemon's own log, on stderr.
#pragma once

#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include "graphtap/base/mutex.h"

namespace graphtap {

enum class Severity : uint8_t { kInfo, kWarning, kError };

// While this lives, a thread of its own writes the lines, and drops the oldest if stderr blocks. If
// stderr is the journal, each line starts with its priority instead of the time.
class LogSession {
 public:
  LogSession();
  ~LogSession();
};

// Logs one line, with control characters escaped. A long line is cut short.
void Log(Severity severity, absl::string_view line);

// A line that is written straight to stderr must start with this for the journal to see an error.
absl::string_view ErrorPrefix();

// Limits the rate of one source of lines, so that a lasting error does not also fill the disk.
// After a burst it logs one line a second, and counts the rest. Thread-safe.
class ThrottledLog {
 public:
  void Write(Severity severity, absl::string_view line);

 private:
  Mutex mutex_;

  // A leaky bucket: each line adds a second, and this is when the bucket will be empty again.
  absl::Duration empty_at_ ABSL_GUARDED_BY(mutex_) = -absl::InfiniteDuration();
  uint64_t unlogged_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace graphtap
