#pragma once

#include <mutex>

#include <absl/strings/string_view.h>
#include <absl/time/time.h>
#include <spdlog/common.h>

namespace graphtap {

// One source of lines for the daemon's own log. After a burst it lets one through a second, and
// counts the rest, so that trouble does not fill the disk as well. Thread-safe.
class ThrottledLog {
 public:
  // Escapes the line, and cuts a long one short.
  void Write(spdlog::level::level_enum level, absl::string_view line);

 private:
  std::mutex mutex_;
  absl::Duration paid_until_ = -absl::InfiniteDuration();
  uint64_t unlogged_ = 0;
};

}  // namespace graphtap
