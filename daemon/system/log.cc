#include "daemon/system/log.h"

#include <absl/strings/str_cat.h>
#include <spdlog/async.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "base/text.h"
#include "daemon/system/systemd.h"
#include "graphtap/base/clock.h"

namespace graphtap {
namespace {

constexpr size_t kMaxLineBytes = 1000;

absl::string_view JournalPrefix(Severity severity) {
  static const bool kIsJournal = IsStderrTheJournal();
  constexpr std::array kPrefixes = {"<6>", "<4>", "<3>"};
  return kIsJournal ? kPrefixes[static_cast<size_t>(severity)] : "";
}

void Emit(Severity severity, absl::string_view line, absl::string_view remark) {
  constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  spdlog::log(
      kLevels[static_cast<size_t>(severity)], "{}",
      absl::StrCat(JournalPrefix(severity), EscapeControls(line.substr(0, kMaxLineBytes)), remark));
}

}  // namespace

LogSession::LogSession() {
  constexpr size_t kQueuedLines = 2048;
  spdlog::init_thread_pool(kQueuedLines, 1);
  spdlog::set_default_logger(
      spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>("graphtapd"));
  spdlog::set_pattern(IsStderrTheJournal() ? "%v" : "%Y-%m-%d %H:%M:%S.%e %^%l%$: %v");
}

LogSession::~LogSession() { spdlog::shutdown(); }

void Log(Severity severity, absl::string_view line) { Emit(severity, line, ""); }

absl::string_view ErrorPrefix() { return JournalPrefix(Severity::kError); }

void ThrottledLog::Write(Severity severity, absl::string_view line) {
  constexpr absl::Duration kCostOfALine = absl::Seconds(1);
  constexpr int kBurst = 10;
  const MutexLock lock(mutex_);
  const absl::Duration now = SystemClock().Elapsed();
  // Other lines leave room for one error, so that "works again" is never wrongly the last word.
  const int room = severity == Severity::kError ? kBurst - 1 : kBurst - 2;
  if (empty_at_ > now + room * kCostOfALine) {
    ++unlogged_;
    return;
  }
  empty_at_ = std::max(empty_at_, now) + kCostOfALine;
  const uint64_t unlogged = std::exchange(unlogged_, 0);
  Emit(severity, line,
       unlogged > 0 ? absl::StrCat(" (", unlogged, " such lines were left out before this one)")
                    : "");
}

}  // namespace graphtap
