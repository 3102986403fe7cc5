#include "writer/queue/write_pacer.h"

#include <algorithm>

namespace graphtap {
namespace {

// These are half of the 100 ms and 2 ms within which the manual promises a write.
constexpr absl::Duration kBufferedLinger = absl::Milliseconds(50);
constexpr absl::Duration kWrittenLinger = absl::Milliseconds(1);

// A caller is back at once if the thread's wait took less than the spin and as long again.
constexpr absl::Duration kBackToBackWait = absl::FromChrono(2 * WritePacer::kSpinTime);

}  // namespace

absl::Duration WritePacer::linger_time() const {
  return durability_ == Durability::kBuffered ? kBufferedLinger : kWrittenLinger;
}

bool WritePacer::AddWaiter() {
  ++waiters_;
  return waiters_ == 1 || waiters_ == expected_waiters_;
}

void WritePacer::NoteWait(absl::Duration waited) {
  const bool is_back_to_back =
      durability_ == Durability::kWritten && waiters_ > 0 && waited < kBackToBackWait;
  wait_mode_ = is_back_to_back ? WaitMode::kSpinFirst : WaitMode::kSleep;
}

// Waiting longer than a sync takes would cost more than the second sync that it saves.
absl::Duration WritePacer::group_commit_time() const {
  return std::min(last_sync_time_, kWrittenLinger);
}

void WritePacer::NoteBatchTaken() {
  taken_waiters_ = waiters_;
  waiters_ = 0;
}

void WritePacer::NoteSync(absl::Duration duration) {
  last_sync_time_ = duration;
  expected_waiters_ = taken_waiters_ + waiters_;
}

}  // namespace graphtap
