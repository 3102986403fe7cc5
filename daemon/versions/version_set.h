#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "daemon/protocols/rest/route.h"
#include "daemon/versions/version.h"
#include "daemon/work/in_flight.h"
#include "recorder/held_events.h"

namespace graphtap {

struct VersionState {
  enum class Phase : uint8_t { kLoading, kAvailable, kEnd };

  Phase phase = Phase::kLoading;
  absl::Status error;  // Why it did not load, or did not load again after its files changed.
};

// The versions of one job's model that its config wants loaded. A model that is not a directory of
// versions is version 1. Refresh() is for one thread, and the rest is for any.
class VersionSet {
 public:
  // What a refresh did.
  struct Changes {
    std::vector<std::string> news;
    std::vector<std::string> warnings;
    std::vector<absl::Status> errors;
    HeldEvents heard;  // From init nodes.
  };

  explicit VersionSet(std::shared_ptr<const JobConfig> job) : job_(std::move(job)) {}

  // Looks at the model's path, loads what is new or changed, and only then lets go of what that
  // replaces. A version that fails is tried again when its files change, and otherwise ever less
  // often.
  Changes Refresh(InFlight& in_flight, const std::atomic<bool>* cancelled);

  // A job with checkpoints keeps to one version: the checkpoint's, or else the first that loads.
  // This asks the checkpoint again, and refreshes.
  Changes FollowCheckpoint(InFlight& in_flight, const std::atomic<bool>* cancelled);

  // False once nothing on the disk can change what is loaded.
  bool needs_refreshing() const { return needs_refreshing_; }

  const std::shared_ptr<const JobConfig>& job() const { return job_; }

  // Errors are worded as TensorFlow Serving words them.
  absl::StatusOr<std::shared_ptr<Version>> Find(const Route& route) const;
  absl::StatusOr<std::optional<int64_t>> WantedNumber(const Route& route) const;

  std::shared_ptr<Version> Latest() const;  // Null if there is none.
  std::vector<std::shared_ptr<Version>> All() const;
  std::map<int64_t, VersionState> states() const;

 private:
  using Loaded = std::map<int64_t, std::shared_ptr<Version>>;

  struct Failure {
    uint64_t stamp = 0;
    absl::Duration delay;
    absl::Duration retry_at;
    absl::Status error;
  };

  // Of a loaded version's files.
  struct Stamps {
    uint64_t when_loaded = 0;
    uint64_t last_seen = 0;
    std::optional<uint64_t> digest;  // If it has state, which a needless load would reset.
  };

  bool KeepToOwnVersion(std::map<int64_t, std::string>& present);
  std::shared_ptr<Version> Obtain(const Version::Source& source, InFlight& in_flight,
                                  const RunOptions& options, Changes& changes);
  absl::StatusOr<std::shared_ptr<Version>> Load(const Version::Source& source, const Version* old,
                                                InFlight& in_flight,
                                                const RunOptions& options) const;
  void WarnOfLimits(const Version& version, Changes& changes) const;
  void Publish(Loaded loaded, const std::map<int64_t, std::string>& present, Changes& changes);
  void WarnOfMissing(const std::map<int64_t, std::string>& present, Changes& changes);
  void SetState(int64_t number, VersionState state);

  const std::shared_ptr<const JobConfig> job_;
  bool needs_refreshing_ = true;
  std::optional<int64_t> own_version_;  // The one that a job with checkpoints keeps to.
  std::map<int64_t, Failure> failures_;
  std::map<int64_t, Stamps> stamps_;
  std::set<std::string> missing_;  // The warnings that have been given, and still hold.

  mutable std::mutex mutex_;
  Loaded loaded_;
  std::map<int64_t, VersionState> states_;
};

absl::Status ServableNotFound(const std::string& model, std::optional<int64_t> number);

}  // namespace graphtap
