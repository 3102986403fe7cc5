#pragma once

#include <optional>

#include <absl/time/time.h>

#include "graphtap/proto/record_reader.h"

namespace graphtap {

// Decides when bad bytes in a live file have had long enough to turn into records, and keeps damage
// from being reported twice. All times are on Clock::Elapsed().
class DamageTracker {
 public:
  // Starts the wait for the bad bytes before offset `end`, unless a wait is under way. Bytes that
  // are appended later do not prolong it, or a busy writer could hold the reader up for ever.
  void StartWaiting(uint64_t end, absl::Duration now);
  void StopWaiting() { wait_.reset(); }
  bool is_waiting() const { return wait_.has_value(); }

  // Lets the awaited bytes be skipped, if they have had `patience` to turn into records.
  void Expire(absl::Duration now, absl::Duration patience);

  // Returns whether bad bytes at `offset` have had their time, and so are damage.
  bool MaySkip(uint64_t offset) const { return offset < expired_until_; }

  // Notes that the bytes before `offset` have been read once, and any damage in them reported.
  void MarkReported(uint64_t offset);

  // Cuts from `damage` the part that has been reported, which may be all of it.
  void DropReported(std::optional<Damage>& damage) const;

 private:
  struct Wait {
    absl::Duration since;
    uint64_t end;
  };

  std::optional<Wait> wait_;
  uint64_t expired_until_ = 0;
  uint64_t reported_until_ = 0;
};

}  // namespace graphtap
