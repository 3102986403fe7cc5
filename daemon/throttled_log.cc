#include "daemon/throttled_log.h"

#include <absl/strings/str_cat.h>
#include <spdlog/spdlog.h>

#include "base/text.h"
#include "graphtap/base/clock.h"

namespace graphtap {

void ThrottledLog::Write(spdlog::level::level_enum level, absl::string_view line) {
  constexpr absl::Duration kCostOfALine = absl::Seconds(1);
  constexpr int kBurst = 10;
  constexpr size_t kMaxLineBytes = 1000;
  const std::lock_guard lock(mutex_);
  const absl::Duration now = SystemClock().Elapsed();
  // Good news leaves room for an error, so that it is never wrongly the last word.
  if (paid_until_ > now + (kBurst - (level == spdlog::level::err ? 1 : 2)) * kCostOfALine) {
    ++unlogged_;
    return;
  }
  paid_until_ = std::max(paid_until_, now) + kCostOfALine;
  const uint64_t unlogged = std::exchange(unlogged_, 0);
  spdlog::log(level, "{}{}", EscapeControls(line.substr(0, kMaxLineBytes)),
              unlogged > 0
                  ? absl::StrCat(" (", unlogged, " such lines were left out before this one)")
                  : "");
}

}  // namespace graphtap
