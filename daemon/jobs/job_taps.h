#pragma once

#include "daemon/versions/version_set.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// The taps that a job should have: its config's, and those set while it runs. Any thread may call
// Describe(). Only the control thread may call the rest, which may make plans.
class JobTaps {
 public:
  // `clock` must outlive this.
  explicit JobTaps(const Clock* clock) : clock_(*clock) {}

  // Replaces the config's taps. Those that were added while the job ran stay.
  void SetConfigured(std::span<const Tap> taps);

  // Both return what to tell the user, and change nothing if they fail. A tap replaces the one that
  // was added with the same pattern, and "*" removes all.
  absl::StatusOr<std::string> Add(const Tap& tap, absl::Duration lifetime,
                                  const VersionSet& versions);
  absl::StatusOr<std::string> Remove(const std::string& pattern, const VersionSet& versions);

  // Removes the taps that have expired, and returns their patterns.
  std::vector<std::string> Expire();

  // Gives each version the taps, unless it has them.
  absl::Status Apply(const VersionSet& versions) const;

  std::vector<std::string> Describe() const;

 private:
  struct Entry {
    Tap tap;
    absl::Duration expires_at = absl::InfiniteDuration();
    bool is_configured = false;
  };

  std::vector<Entry> entries() const ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Replace(std::vector<Entry> entries, const VersionSet& versions);

  const Clock& clock_;
  mutable Mutex mutex_;
  std::vector<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
