#include "daemon/versions/version_set.h"

#include <ranges>

#include "base/shortage.h"
#include "base/status.h"
#include "daemon/versions/model_stamp.h"
#include "graphtap/base/file_system.h"
#include "recorder/model_versions.h"

namespace graphtap {
namespace {

using Phase = VersionState::Phase;

constexpr absl::Duration kFirstRetry = absl::Seconds(2);
constexpr absl::Duration kLongestRetry = absl::Minutes(10);
constexpr size_t kMaxEndedVersions = 16;

bool HasState(const Version& version) {
  return version.job().every || std::ranges::any_of(version.endpoints(), [](const auto& entry) {
           return entry.second.plan.ok() && (*entry.second.plan)->changes_state();
         });
}

}  // namespace

VersionSet::Changes VersionSet::Refresh(InFlight& in_flight, const std::atomic<bool>* cancelled) {
  Changes changes;
  const auto versions = ListVersions(job_->model.path);
  // A directory of versions that has gone away may come back.
  if (!versions && !loaded_.empty() && !LocalFileSystem().Stat(job_->model.path).ok())
    return changes;
  std::map<int64_t, std::string> present =
      versions.value_or(std::map<int64_t, std::string>{{1, job_->model.path}});
  WarnOfMissing(present, changes);
  const VersionPolicy& policy = job_->versions;
  const bool is_only_choice = present.size() == 1 || policy.listed.size() == 1;
  if (job_->checkpoint && !KeepToOwnVersion(present)) return changes;

  Listener* const listener = &changes.heard;
  const RunOptions options{.listeners = {&listener, 1}, .cancelled = cancelled};
  Loaded next;
  size_t chosen = 0;
  for (const auto& [number, path] : std::views::reverse(present)) {
    const bool is_chosen = policy.listed.empty() ? chosen < policy.latest
                                                 : std::ranges::count(policy.listed, number) > 0;
    if (!is_chosen && std::ranges::count(std::views::values(policy.labels), number) == 0) continue;
    const Version::Source source{number, path, next.empty(), is_only_choice};
    if (std::shared_ptr<Version> version = Obtain(source, in_flight, options, changes)) {
      next[number] = std::move(version);
      ++chosen;
    }
  }
  // With nothing to put in their place, the old ones go on serving.
  Publish(next.empty() ? loaded_ : std::move(next), present, changes);
  if (job_->checkpoint && !loaded_.empty()) own_version_ = loaded_.rbegin()->first;
  // To load a lone model again would reset the variables of the job's own steps, unasked.
  needs_refreshing_ = loaded_.empty() || versions || !job_->every;
  return changes;
}

VersionSet::Changes VersionSet::FollowCheckpoint(InFlight& in_flight,
                                                 const std::atomic<bool>* cancelled) {
  if (job_->checkpoint->adopts) return {};
  const std::optional<int64_t> saved = FindCheckpointsVersion(job_->checkpoint->directory);
  if (!saved || saved == own_version_) return {};
  own_version_.reset();
  return Refresh(in_flight, cancelled);
}

// Takes out the versions that are newer than the job's own. Returns false if that one is loaded,
// and has gone from the disk. If it is not there to load, the next in line is told why it cannot go
// on.
bool VersionSet::KeepToOwnVersion(std::map<int64_t, std::string>& present) {
  std::optional<int64_t> own = own_version_;
  if (!own && !job_->checkpoint->adopts) own = FindCheckpointsVersion(job_->checkpoint->directory);
  if (!own || !present.contains(*own)) return !own_version_;
  const std::vector<int64_t>& listed = job_->versions.listed;
  if (listed.empty() || std::ranges::count(listed, *own) > 0)
    present.erase(present.upper_bound(*own), present.end());
  return true;
}

// It is no error, since a config may come before the version that it names.
void VersionSet::WarnOfMissing(const std::map<int64_t, std::string>& present, Changes& changes) {
  std::set<std::string> missing;
  const auto look_for = [&](int64_t number, const std::string& who) {
    if (present.contains(number) || loaded_.contains(number)) return;
    missing.insert(
        absl::StrCat(who, " names version ", number, ", which is not in ", job_->model.path));
  };
  for (const auto& [label, number] : job_->versions.labels)
    look_for(number, "the label '" + label + "'");
  for (const int64_t number : job_->versions.listed) look_for(number, "'versions'");
  std::ranges::set_difference(missing, missing_, std::back_inserter(changes.warnings));
  missing_ = std::move(missing);
}

// A version whose files have changed is loaded again. Until that works, the old copy stands.
std::shared_ptr<Version> VersionSet::Obtain(const Version::Source& source, InFlight& in_flight,
                                            const RunOptions& options, Changes& changes) {
  const int64_t number = source.number;
  const bool is_versioned = source.path != job_->model.path;
  const uint64_t stamp = StampModel(source.path, is_versioned);
  std::shared_ptr<Version> old = loaded_.contains(number) ? loaded_.at(number) : nullptr;
  if (old != nullptr) {
    Stamps& stamps = stamps_[number];
    const bool is_still_changing = std::exchange(stamps.last_seen, stamp) != stamp;
    if (stamp == stamps.when_loaded) failures_.erase(number);
    if (stamp == stamps.when_loaded || is_still_changing) return old;
    const bool has_failed = failures_.contains(number) && failures_[number].stamp == stamp;
    if (!has_failed && stamps.digest && stamps.digest == DigestModel(source.path, is_versioned)) {
      stamps.when_loaded = stamp;
      return old;
    }
  }
  Failure& failure = failures_[number];
  if (!failure.error.ok() && failure.stamp == stamp && SystemClock().Elapsed() < failure.retry_at)
    return old;

  if (old == nullptr && failure.error.ok()) SetState(number, {Phase::kLoading});
  absl::StatusOr<std::shared_ptr<Version>> version = Load(source, old.get(), in_flight, options);
  const std::string name = absl::StrCat("version ", number);
  if (!version.ok()) {
    const absl::Duration delay = failure.stamp == stamp
                                     ? std::clamp(2 * failure.delay, kFirstRetry, kLongestRetry)
                                     : kFirstRetry;
    failure = {stamp, delay, SystemClock().Elapsed() + delay, version.status()};
    changes.errors.push_back(is_versioned ? Within(name, version.status()) : version.status());
    if (old == nullptr) SetState(number, {Phase::kEnd, version.status()});
    return old;
  }
  failures_.erase(number);
  stamps_[number] = {stamp, stamp};
  if (HasState(**version)) {
    const uint64_t digest = DigestModel(source.path, is_versioned);
    if (StampModel(source.path, is_versioned) == stamp) stamps_[number].digest = digest;
  }
  if (old != nullptr) {
    changes.news.push_back("loaded " + name + " again, since its files have changed");
  } else if (is_versioned) {
    changes.news.push_back("loaded " + name);
  }
  WarnOfLimits(**version, changes);
  return *std::move(version);
}

absl::StatusOr<std::shared_ptr<Version>> VersionSet::Load(const Version::Source& source,
                                                          const Version* old, InFlight& in_flight,
                                                          const RunOptions& options) const {
  const InFlight::Mark mark = in_flight.Add(Activity::kLoading, job_->name);
  ASSIGN_OR_RETURN(std::shared_ptr<Version> version,
                   CatchShortage([&] { return Version::Load(job_, source, options); }));
  // The old copy's steps may not have left a checkpoint yet, but they will as they end.
  if (old != nullptr && job_->checkpoint && source.takes_steps && !job_->checkpoint->adopts &&
      old->origin().fingerprint != version->origin().fingerprint)
    return absl::FailedPreconditionError("its graph or variables have changed under a running job");
  return version;
}

void VersionSet::WarnOfLimits(const Version& version, Changes& changes) const {
  for (const std::string& warning : version.warnings()) changes.warnings.push_back(warning);
  for (const auto& [key, endpoint] : version.endpoints()) {
    if (!endpoint.plan.ok()) {
      changes.warnings.emplace_back(endpoint.plan.status().message());
    } else if (job_->serving->max_batch_rows > 1 && !endpoint.is_batchable) {
      changes.warnings.push_back(
          "signature '" + key +
          "' will not be batched: it changes state, or its first dimension is fixed");
    }
  }
}

void VersionSet::Publish(Loaded loaded, const std::map<int64_t, std::string>& present,
                         Changes& changes) {
  std::erase_if(failures_, [&](const auto& entry) { return !present.contains(entry.first); });
  std::erase_if(stamps_, [&](const auto& entry) { return !loaded.contains(entry.first); });
  const std::lock_guard lock(mutex_);
  loaded_.swap(loaded);  // The old ones are freed after the lock is.
  for (const auto& [number, version] : loaded) {
    if (loaded_.contains(number)) continue;
    states_[number] = {Phase::kEnd};
    changes.news.push_back(absl::StrCat("unloaded version ", number));
  }
  for (const auto& [number, version] : loaded_) {
    const auto failure = failures_.find(number);
    states_[number] = {Phase::kAvailable,
                       failure != failures_.end() ? failure->second.error : absl::OkStatus()};
  }
  std::erase_if(states_, [&](const auto& entry) {
    const bool is_too_old =
        entry.second.phase == Phase::kEnd && states_.size() > loaded_.size() + kMaxEndedVersions;
    return is_too_old || (!entry.second.error.ok() && !present.contains(entry.first));
  });
}

void VersionSet::SetState(int64_t number, VersionState state) {
  const std::lock_guard lock(mutex_);
  states_[number] = std::move(state);
}

absl::StatusOr<std::optional<int64_t>> VersionSet::WantedNumber(const Route& route) const {
  if (!route.label) return route.version;
  const auto label = job_->versions.labels.find(*route.label);
  if (label != job_->versions.labels.end()) return label->second;
  return InvalidArgument("Unrecognized servable version label: ", *route.label);
}

absl::StatusOr<std::shared_ptr<Version>> VersionSet::Find(const Route& route) const {
  ASSIGN_OR_RETURN(const std::optional<int64_t> number, WantedNumber(route));
  const std::lock_guard lock(mutex_);
  if (!number && !loaded_.empty()) return loaded_.rbegin()->second;
  if (number && loaded_.contains(*number)) return loaded_.at(*number);
  return ServableNotFound(route.model, number);
}

std::shared_ptr<Version> VersionSet::Latest() const { return Find({}).value_or(nullptr); }

std::vector<std::shared_ptr<Version>> VersionSet::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Version>> all;
  all.reserve(loaded_.size());
  for (const auto& [number, version] : loaded_) all.push_back(version);
  return all;
}

std::map<int64_t, VersionState> VersionSet::states() const {
  const std::lock_guard lock(mutex_);
  return states_;
}

absl::Status ServableNotFound(const std::string& model, std::optional<int64_t> number) {
  return absl::NotFoundError(
      "Servable not found for request: " +
      (number ? absl::StrCat("Specific(", model, ", ", *number, ")") : "Latest(" + model + ")"));
}

}  // namespace graphtap
