#include "daemon/system/log.h"

#include <deque>
#include <thread>

#include <absl/strings/str_cat.h>
#include <spdlog/details/log_msg_buffer.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "base/text.h"
#include "daemon/system/systemd.h"
#include "graphtap/base/clock.h"
#include "graphtap/base/mutex.h"

namespace graphtap {
namespace {

constexpr size_t kMaxLineBytes = 1000;
constexpr size_t kMaxQueuedLines = 2048;

// Writes lines to stderr on a thread of its own. spdlog's asynchronous logger does that too, but it
// holds the memory for a full queue, 800 KiB, from the start.
class QueuedSink final : public spdlog::sinks::sink {
 public:
  // Writes the lines that are still queued.
  ~QueuedSink() override {
    const MutexLock lock(mutex_);
    is_closed_ = true;
    changed_.Signal();
  }

  void log(const spdlog::details::log_msg& line) override ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    if (lines_.size() == kMaxQueuedLines) lines_.pop_front();
    lines_.emplace_back(line);
    changed_.Signal();
  }

  void flush() override {}  // Each line is flushed as it is written.
  void set_pattern(const std::string& pattern) override { stderr_.set_pattern(pattern); }
  void set_formatter(std::unique_ptr<spdlog::formatter> formatter) override {
    stderr_.set_formatter(std::move(formatter));
  }

 private:
  void WriteUntilClosed() ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    while (true) {
      while (lines_.empty() && !is_closed_) changed_.Wait(mutex_);
      if (lines_.empty()) return;
      const spdlog::details::log_msg_buffer line = std::move(lines_.front());
      lines_.pop_front();
      const MutexUnlock unlock(mutex_);
      try {
        stderr_.log(line);
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the line is dropped.
      }
    }
  }

  spdlog::sinks::stderr_color_sink_mt stderr_;
  Mutex mutex_;
  CondVar changed_;
  std::deque<spdlog::details::log_msg_buffer> lines_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_{[this] { WriteUntilClosed(); }};  // Last, so that it is joined first.
};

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
  spdlog::set_default_logger(spdlog::create<QueuedSink>("graphtapd"));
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
