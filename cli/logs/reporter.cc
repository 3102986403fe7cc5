#include "cli/logs/reporter.h"

#include <unistd.h>

#include <absl/strings/str_format.h>

#include "base/status.h"
#include "base/units.h"
#include "program/streams.h"
#include "proto/frame.h"

namespace graphtap {
namespace {

constexpr uint64_t kMaxNoticesOnFile = 20;
constexpr absl::Duration kFirstDraw = absl::Milliseconds(500);
constexpr absl::Duration kRedraw = absl::Milliseconds(100);

}  // namespace

Reporter::~Reporter() { Finish().IgnoreError(); }

void Reporter::Expect(std::span<const LogRun> runs, int passes) {
  if (isatty(STDERR_FILENO) == 0) return;
  const MutexLock lock(mutex_);
  for (const LogRun& run : runs) {
    for (const LogFile& file : run.files) {
      if (file.is_wanted) total_bytes_ += file.bytes * passes;
    }
  }
  next_draw_ = SystemClock().Elapsed() + kFirstDraw;
}

void Reporter::Advance(uint64_t bytes) {
  const MutexLock lock(mutex_);
  done_bytes_ += bytes;
  if (total_bytes_ == 0 || SystemClock().Elapsed() < next_draw_) return;
  next_draw_ = SystemClock().Elapsed() + kRedraw;
  has_drawn_ = true;
  // A compressed or growing file holds more than its size said.
  const uint64_t total = std::max(total_bytes_, done_bytes_);
  absl::FPrintF(stderr, "\r\x1b[K%3d%%  %s of %s", 100 * done_bytes_ / total,
                FormatBytes(done_bytes_), FormatBytes(total));
}

void Reporter::Report(const Notice& notice) {
  const MutexLock lock(mutex_);
  if (!is_warning_) return;
  if (notice.type == Notice::Type::kUnreadable) ++unreadable_;
  if (notice.file != last_file_) FlushLocked();
  last_file_ = notice.file;
  ++notices_on_file_;
  if (notices_on_file_ <= kMaxNoticesOnFile) Warn(notice.ToString());
}

void Reporter::Report(std::span<const Notice> notices) {
  for (const Notice& notice : notices) Report(notice);
}

void Reporter::StopWarning() {
  const MutexLock lock(mutex_);
  is_warning_ = false;
}

void Reporter::Report(const Batch& batch) {
  Report(batch.notices);
  Advance(batch);
}

void Reporter::Advance(const Batch& batch) {
  if (batch.totals != nullptr) Advance(batch.totals->record_bytes);
  const std::vector<Record>& records = batch.records.records;
  if (records.empty()) return;
  Advance(records.back().offset + records.back().payload.size() + kFrameOverheadBytes -
          records.front().offset);
}

void Reporter::Flush() {
  const MutexLock lock(mutex_);
  FlushLocked();
}

void Reporter::FlushLocked() {
  if (notices_on_file_ > kMaxNoticesOnFile) {
    Warn(absl::StrCat(last_file_, ": ", notices_on_file_ - kMaxNoticesOnFile,
                      " more warning(s); graphtap verify lists all damage"));
  }
  notices_on_file_ = 0;
}

absl::Status Reporter::Finish() {
  const MutexLock lock(mutex_);
  FlushLocked();
  if (has_drawn_) absl::FPrintF(stderr, "\r\x1b[K");
  has_drawn_ = false;
  if (unreadable_ == 0) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat(unreadable_, " file(s) or directories could not be read"));
}

}  // namespace graphtap
