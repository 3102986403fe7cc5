#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <absl/time/time.h>

#include "graphtap/writer/options.h"

namespace graphtap {

// Decides how long the writing thread of a WriteQueue lets a batch gather, and whether threads spin
// before they sleep. It only decides: the queue does the waiting. Not thread-safe.
//
// A "waiter" is a caller that waits for its records to be written or synced.
class WritePacer {
 public:
  enum class WaitMode : uint8_t {
    kSleep,
    // A caller waits for each batch and is back with the next at once. Putting two threads to sleep
    // for each batch would then cost more than the write, so both first spin for kSpinTime.
    kSpinFirst,
  };

  static constexpr std::chrono::microseconds kSpinTime{100};

  explicit WritePacer(Durability durability) : durability_(durability) {}

  WaitMode wait_mode() const { return wait_mode_; }

  // Returns how long records that have no waiter may stay queued, so that others can join them.
  absl::Duration linger_time() const;

  // Counts a waiter for the batch that is being filled. Returns whether the writing thread needs a
  // signal, which is so for the first waiter and for the last one that is expected.
  bool AddWaiter();

  // Call this when the writing thread has waited for work, with how long that took.
  void NoteWait(absl::Duration waited);

  // Whether the batch should be held for more waiters, for at most group_commit_time(). The callers
  // that the last sync released are about to come back, and the first of them would otherwise get a
  // sync to itself.
  bool ExpectsMoreWaiters() const { return waiters_ > 0 && waiters_ < expected_waiters_; }
  absl::Duration group_commit_time() const;

  // Call this when the writing thread takes the batch. Later waiters count for the next one.
  void NoteBatchTaken();

  // Call this when the batch that was taken has been synced, with how long the sync took.
  void NoteSync(absl::Duration duration);

 private:
  const Durability durability_;
  WaitMode wait_mode_ = WaitMode::kSleep;
  size_t waiters_ = 0;           // For the batch that is being filled.
  size_t taken_waiters_ = 0;     // For the batch that was last taken.
  size_t expected_waiters_ = 0;  // How many callers were waiting when the last sync ended.
  absl::Duration last_sync_time_;
};

}  // namespace graphtap
