#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "daemon/versions/bucket_mirror.h"
#include "daemon/versions/canary.h"
#include "daemon/versions/version.h"
#include "daemon/work/job_context.h"
#include "graphtap/base/mutex.h"
#include "recorder/held_events.h"

namespace graphtap {

struct VersionState {
  enum class Phase : uint8_t { kLoading, kAvailable, kEnd };

  Phase phase = Phase::kLoading;
  absl::Status error;  // Why it did not load, or did not load again after its files changed.
};

// The version that a request asks for. With neither field, that is the latest one.
struct VersionChoice {
  std::optional<int64_t> number;
  std::optional<std::string> label;
};

// The versions of one job's model that its config wants loaded. A model that is not a directory of
// versions is version 1. Only one thread may call Refresh(), FollowCheckpoint(),
// IsRefreshDue() and MakeRefreshDue(). Any thread may call the rest.
class VersionSet {
 public:
  // What a refresh did.
  struct Changes {
    struct OfVersion {
      bool is_load = true;  // If not, it was unloaded.
      std::string text;
    };

    std::vector<OfVersion> versions;  // These are for the job's run.
    std::vector<std::string> notices;
    std::vector<std::string> warnings;
    std::vector<absl::Status> errors;
    HeldEvents init_events;
  };

  explicit VersionSet(std::shared_ptr<const JobConfig> job);

  // Looks at the model's path, loads what is new or changed, and only then lets go of what that
  // replaces. A version that fails is tried again when its files change, and otherwise ever less
  // often.
  Changes Refresh(const JobServices& services) ABSL_LOCKS_EXCLUDED(mutex_);

  // A job with checkpoints is pinned to one version: the checkpoint's, or else the first that
  // loads. This reads the checkpoint again, and refreshes if it now names another version.
  Changes FollowCheckpoint(const JobServices& services);

  // Follows the job's poll_every. It stays false once no file can change what is loaded.
  bool IsRefreshDue(absl::Duration now) const { return needs_refreshing_ && now >= next_refresh_; }
  void MakeRefreshDue() { next_refresh_ = -absl::InfiniteDuration(); }

  const std::shared_ptr<const JobConfig>& job() const { return job_; }

  // Errors are worded as TensorFlow Serving words them.
  absl::StatusOr<std::shared_ptr<Version>> Find(const VersionChoice& choice) const;

  // Returns the number that `choice` stands for, or nothing for the latest version.
  absl::StatusOr<std::optional<int64_t>> ResolveLabel(const VersionChoice& choice) const;

  // Null if no version is loaded. A canary is the latest only if it is the only one.
  std::shared_ptr<Version> Latest() const;

  Canary* canary() const { return canary_.get(); }  // Null unless the job has one.

  std::vector<std::shared_ptr<Version>> All() const;
  std::map<int64_t, VersionState> states() const;

  // Returns whether a load would fail like this every time, so that it is not tried again until the
  // model's files change.
  static bool NeedsOtherFiles(const absl::Status& error);

 private:
  using Loaded = std::map<int64_t, std::shared_ptr<Version>>;
  using Paths = std::map<int64_t, std::string>;

  struct Failure {
    uint64_t stamp = 0;  // StampModel() of the files that failed to load.
    absl::Duration delay;
    absl::Duration retry_at;
    absl::Status error;
  };

  // What StampModel() has said of a loaded version's files.
  struct Stamps {
    uint64_t when_loaded = 0;
    uint64_t last_seen = 0;

    // DigestModel(), for a version with state, which a needless load would reset.
    std::optional<uint64_t> digest;
  };

  Loaded loaded() const ABSL_LOCKS_EXCLUDED(mutex_);
  void RefreshFromDisk(const JobServices& services, Changes& changes);
  void RefreshMirror(const JobServices& services, Changes& changes);
  bool Fetch(int64_t number, const std::string& path, Changes& changes);
  bool IsCanary(int64_t number) const { return job_->canary && job_->canary->version == number; }
  bool IsTrusted(int64_t number) const;
  void DropUntrustedVersions(Paths& present, const Loaded& old) const;
  bool DropVersionsPastPin(Paths& present);
  bool HasChangedOnDisk(const Version::Source& source, uint64_t stamp);
  std::shared_ptr<Version> LoadIfNeeded(const Version::Source& source, std::shared_ptr<Version> old,
                                        const JobServices& services, Changes& changes);
  absl::StatusOr<std::shared_ptr<Version>> Load(const Version::Source& source, const Version* old,
                                                const JobServices& services,
                                                Changes& changes) const;
  bool IsVersioned(const Version::Source& source) const { return source.path != job_->model.path; }
  void WarnOfLimits(const Version& version, Changes& changes) const;
  void Publish(Loaded loaded, const Paths& present, Changes& changes) ABSL_LOCKS_EXCLUDED(mutex_);
  void WarnOfMissing(const Paths& present, const Loaded& loaded, Changes& changes);
  void SetState(int64_t number, VersionState state) ABSL_LOCKS_EXCLUDED(mutex_);

  const std::shared_ptr<const JobConfig> job_;
  const std::unique_ptr<Canary> canary_;

  // Only the thread that refreshes uses these.
  bool needs_refreshing_ = true;
  absl::Duration next_refresh_ = -absl::InfiniteDuration();
  std::optional<BucketMirror> mirror_;
  absl::Status bucket_error_;
  std::optional<int64_t> pinned_version_;
  Rollbacks rollbacks_;  // It only grows, so that a lost or unreadable file lets none back in.
  std::map<int64_t, Failure> failures_;
  std::map<int64_t, Stamps> stamps_;
  std::set<std::string> missing_;  // The warnings that have been given, and still hold.

  mutable Mutex mutex_;
  Loaded loaded_ ABSL_GUARDED_BY(mutex_);
  std::map<int64_t, VersionState> states_ ABSL_GUARDED_BY(mutex_);
};

// TensorFlow Serving's error for a model or a version that is not served.
absl::Status ServableNotFound(const std::string& model, std::optional<int64_t> number);

}  // namespace graphtap
