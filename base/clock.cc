#include "graphtap/base/clock.h"

#include <ctime>

namespace graphtap {
namespace {

timespec ReadClock(clockid_t id) {
  timespec now{};
  clock_gettime(id, &now);
  return now;
}

class KernelClock final : public Clock {
 public:
  // Not absl::Now(), which extrapolates and so can disagree between processes.
  absl::Time Now() const override { return absl::TimeFromTimespec(ReadClock(CLOCK_REALTIME)); }

  absl::Duration Elapsed() const override {
    return absl::DurationFromTimespec(ReadClock(CLOCK_MONOTONIC));
  }
};

}  // namespace

const Clock& SystemClock() {
  static const KernelClock kClock;
  return kClock;
}

}  // namespace graphtap
