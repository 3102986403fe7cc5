#pragma once

#include <mutex>

#include "daemon/versions/version_set.h"

namespace graphtap {

// The taps that a job should have: its config's, and those set while it runs. Describe() is for any
// thread, and the rest, which may make plans, for one.
class JobTaps {
 public:
  // Those that were set while it ran stay.
  void SetConfigured(std::span<const Tap> taps);

  // Both return what to tell the user, and change nothing if they fail. A tap replaces the one that
  // was added with the same pattern, and "*" removes all.
  absl::StatusOr<std::string> Add(const Tap& tap, absl::Duration lifetime,
                                  const VersionSet& versions);
  absl::StatusOr<std::string> Remove(const std::string& pattern, const VersionSet& versions);

  // Returns the patterns of those that have just expired.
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

  absl::Status Replace(std::vector<Entry> entries, const VersionSet& versions);

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace graphtap
