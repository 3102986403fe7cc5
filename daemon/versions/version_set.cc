#include "daemon/versions/version_set.h"

#include <ranges>

#include "base/shortage.h"
#include "base/status.h"
#include "daemon/versions/model_stamp.h"
#include "graphtap/base/file_system.h"
#include "recorder/model_versions.h"
#include "runtime/graph/missing_ops.h"

namespace graphtap {
namespace {

using Phase = VersionState::Phase;

constexpr absl::Duration kFirstRetry = absl::Seconds(2);
constexpr absl::Duration kLongestRetry = absl::Minutes(10);
constexpr size_t kMaxEndedVersions = 16;

// Triton passes over such a directory.
bool HasLeadingZero(const std::pair<const int64_t, std::string>& version) {
  return std::filesystem::path(version.second).filename() != absl::StrCat(version.first);
}

bool HasState(const Version& version) {
  return version.job().every || std::ranges::any_of(version.endpoints(), [](const auto& entry) {
           return entry.second.plan.ok() && (*entry.second.plan)->changes_state();
         });
}

}  // namespace

VersionSet::VersionSet(std::shared_ptr<const JobConfig> job)
    : job_(std::move(job)),
      canary_(job_->canary ? std::make_unique<Canary>(&*job_->canary) : nullptr) {}

VersionSet::Changes VersionSet::Refresh(const JobServices& services) {
  Changes changes;
  if (job_->bucket) RefreshMirror(services, changes);
  RefreshFromDisk(services, changes);
  if (mirror_ && Latest() != nullptr) mirror_->Tidy();

  // A job that looks only once still has to find a first version. The daemon polls about once a
  // second, so a period is shortened a little, or it would miss the poll at which it ends.
  const absl::Duration period = job_->versions.poll_every;
  next_refresh_ = services.clock->Elapsed() + period - absl::Seconds(1);
  if (period == absl::ZeroDuration() && Latest() != nullptr)
    next_refresh_ = absl::InfiniteDuration();
  if (mirror_ && mirror_->is_behind()) MakeRefreshDue();
  return changes;
}

// An error is reported once, however long it lasts. Meanwhile the local copy serves.
void VersionSet::RefreshMirror(const JobServices& services, Changes& changes) {
  if (!mirror_) mirror_.emplace(*job_->bucket, services.is_stopping);
  // Once the job serves, a long download must not hold up reloads and the other jobs' versions.
  constexpr absl::Duration kDownloadTurn = absl::Seconds(2);
  const absl::Status status =
      mirror_->Refresh(Latest() != nullptr ? kDownloadTurn : absl::InfiniteDuration());
  if (status.code() == bucket_error_.code()) return;
  bucket_error_ = status;
  if (status.ok()) {
    changes.notices.push_back(job_->bucket->url + " can be read again");
  } else {
    changes.errors.push_back(status);
  }
}

// Returns whether a version's files are on the disk, whole.
bool VersionSet::Fetch(int64_t number, const std::string& path, Changes& changes) {
  if (!mirror_) return true;
  const absl::StatusOr<bool> is_whole = mirror_->Fetch(path);
  // An older version must not step in for one that is merely on its way.
  if (is_whole.ok()) return *is_whole && !mirror_->is_behind();
  changes.errors.push_back(Within(absl::StrCat("version ", number), is_whole.status()));
  if (!loaded().contains(number)) SetState(number, {Phase::kEnd, is_whole.status()});
  return false;
}

void VersionSet::RefreshFromDisk(const JobServices& services, Changes& changes) {
  const Loaded old = loaded();
  const std::optional<Paths> versions = ListVersions(job_->model.path);
  // A directory of versions that has gone away may come back.
  if (!versions && !old.empty() && !LocalFileSystem().Stat(job_->model.path).ok()) return;
  Paths present = versions.value_or(Paths{{1, job_->model.path}});
  if (versions && job_->triton != nullptr) std::erase_if(present, HasLeadingZero);
  rollbacks_.merge(ReadRollbacks(job_->rollback_file).value_or(Rollbacks()));
  WarnOfMissing(present, old, changes);
  const VersionPolicy& policy = job_->versions;
  const bool is_only_choice = present.size() == 1 || policy.listed.size() == 1;
  if (job_->checkpoint && !DropVersionsPastPin(present)) return;
  DropUntrustedVersions(present, old);

  Loaded next;
  for (const auto& [number, path] : std::views::reverse(present)) {
    const size_t newer = next.size() - (job_->canary ? next.count(job_->canary->version) : 0);
    const bool is_chosen = policy.listed.empty()
                               ? newer < policy.latest && (IsTrusted(number) || present.size() == 1)
                               : std::ranges::count(policy.listed, number) > 0;
    const bool is_labelled = std::ranges::count(std::views::values(policy.labels), number) > 0;
    if (!is_chosen && !is_labelled && !IsCanary(number)) continue;
    const Version::Source source{number, JoinPath(path, versions ? policy.model_file : ""),
                                 /*takes_steps=*/newer == 0, is_only_choice};
    std::shared_ptr<Version> version = old.contains(number) ? old.at(number) : nullptr;
    if (Fetch(number, path, changes))
      version = LoadIfNeeded(source, std::move(version), services, changes);
    if (version != nullptr) next[number] = std::move(version);
  }
  // With nothing to put in their place, the old versions go on serving.
  if (next.empty()) next = old;
  const auto is_trusted = [this](const auto& entry) { return IsTrusted(entry.first); };
  const auto fallback = std::find_if(old.rbegin(), old.rend(), is_trusted);
  if (fallback != old.rend() && std::ranges::none_of(next, is_trusted)) next.insert(*fallback);
  if (job_->checkpoint && !next.empty()) pinned_version_ = next.rbegin()->first;
  // Loading a lone model again would reset the variables of the job's own steps, unasked.
  needs_refreshing_ = next.empty() || versions || !job_->every;
  Publish(std::move(next), present, changes);
}

// Whether a version may answer every request.
bool VersionSet::IsTrusted(int64_t number) const {
  return !IsCanary(number) &&
         (!rollbacks_.contains(number) || std::ranges::count(job_->versions.listed, number) > 0);
}

// Removes the versions that must not take the place of a trusted one.
void VersionSet::DropUntrustedVersions(Paths& present, const Loaded& old) const {
  const int64_t newest = job_->canary ? job_->canary->version : INT64_MAX;
  const auto is_baseline = [&](const auto& entry) {
    return entry.first <= newest && IsTrusted(entry.first);
  };
  if (std::ranges::none_of(present, is_baseline) && std::ranges::none_of(old, is_baseline)) return;
  // A version that is newer than the canary has been tried even less.
  present.erase(present.upper_bound(newest), present.end());
  if (present.size() == 1 && !IsTrusted(present.begin()->first) &&
      !IsCanary(present.begin()->first))
    present.clear();
}

bool VersionSet::NeedsOtherFiles(const absl::Status& error) {
  return IsAboutMissingOps(error) || absl::IsUnimplemented(error);
}

VersionSet::Changes VersionSet::FollowCheckpoint(const JobServices& services) {
  if (job_->checkpoint->adopts) return {};
  const std::optional<int64_t> saved = FindCheckpointsVersion(job_->checkpoint->directory);
  if (!saved || saved == pinned_version_) return {};
  pinned_version_.reset();
  return Refresh(services);
}

// Removes the versions that are newer than the one that the job is pinned to. Returns false if that
// one is loaded but has gone from the disk, in which case nothing should change. If it is neither
// loaded nor on the disk, another version is tried, and fails with an error about the checkpoint.
bool VersionSet::DropVersionsPastPin(Paths& present) {
  std::optional<int64_t> pin = pinned_version_;
  if (!pin && !job_->checkpoint->adopts) pin = FindCheckpointsVersion(job_->checkpoint->directory);
  if (!pin || !present.contains(*pin)) return !pinned_version_;
  const std::vector<int64_t>& listed = job_->versions.listed;
  if (listed.empty() || std::ranges::count(listed, *pin) > 0)
    present.erase(present.upper_bound(*pin), present.end());
  return true;
}

// A missing version is not an error, since a config may be written before the version that it
// names.
void VersionSet::WarnOfMissing(const Paths& present, const Loaded& loaded, Changes& changes) {
  std::set<std::string> missing;
  const auto look_for = [&](int64_t number, const std::string& who) {
    if (present.contains(number) || loaded.contains(number)) return;
    missing.insert(
        absl::StrCat(who, " names version ", number, ", which is not in ", job_->model_location()));
  };
  for (const auto& [label, number] : job_->versions.labels)
    look_for(number, "the label '" + label + "'");
  for (const int64_t number : job_->versions.listed) look_for(number, "'versions'");
  if (const int64_t newest = present.empty() ? -1 : present.rbegin()->first;
      !IsTrusted(newest) && !IsCanary(newest)) {
    missing.insert(absl::StrCat("version ", newest,
                                " was rolled back as a canary, so it does not "
                                "count as the latest. To serve it, name it in 'versions'"));
  }
  if (job_->canary) {
    look_for(job_->canary->version, "'canary'");
    if (present.upper_bound(job_->canary->version) != present.end())
      missing.insert("versions newer than the canary are loaded only if there is no older one");
    if (present.size() == 1 && present.contains(job_->canary->version) && loaded.size() < 2)
      missing.insert("the canary is the only version, so it answers every request");
  }
  std::ranges::set_difference(missing, missing_, std::back_inserter(changes.warnings));
  missing_ = std::move(missing);
}

// Whether the files of a loaded version are now different, and have stopped changing.
bool VersionSet::HasChangedOnDisk(const Version::Source& source, uint64_t stamp) {
  Stamps& stamps = stamps_[source.number];
  const bool is_still_changing = stamp != stamps.last_seen;
  stamps.last_seen = stamp;
  if (stamp == stamps.when_loaded) {
    failures_.erase(source.number);
    return false;
  }
  if (is_still_changing) return false;
  const auto failure = failures_.find(source.number);
  if (failure != failures_.end() && failure->second.stamp == stamp) return true;
  if (stamps.digest && stamps.digest == DigestModel(source.path, IsVersioned(source))) {
    stamps.when_loaded = stamp;  // They were only touched.
    return false;
  }
  return true;
}

// Loads a version that is new, or whose files have changed. Until that works, it returns `old`.
std::shared_ptr<Version> VersionSet::LoadIfNeeded(const Version::Source& source,
                                                  std::shared_ptr<Version> old,
                                                  const JobServices& services, Changes& changes) {
  const int64_t number = source.number;
  const bool is_versioned = IsVersioned(source);
  const uint64_t stamp = StampModel(source.path, is_versioned);
  if (old != nullptr && !HasChangedOnDisk(source, stamp)) return old;
  Failure& failure = failures_[number];
  const bool has_failed_as_it_is = !failure.error.ok() && failure.stamp == stamp;
  if (has_failed_as_it_is && services.clock->Elapsed() < failure.retry_at) return old;

  if (old == nullptr && failure.error.ok()) SetState(number, {Phase::kLoading});
  absl::StatusOr<std::shared_ptr<Version>> version = Load(source, old.get(), services, changes);
  const std::string name = absl::StrCat("version ", number);
  if (!version.ok()) {
    absl::Duration delay =
        has_failed_as_it_is ? std::min(2 * failure.delay, kLongestRetry) : kFirstRetry;
    if (NeedsOtherFiles(version.status())) delay = absl::InfiniteDuration();
    failure = {stamp, delay, services.clock->Elapsed() + delay, version.status()};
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
    changes.notices.push_back("loaded " + name + " again, since its files have changed");
  } else if (is_versioned) {
    changes.notices.push_back("loaded " + name);
  }
  changes.versions.push_back(
      {.text = absl::StrCat("loaded ", name, old != nullptr ? " again" : "", " from ",
                            job_->bucket ? job_->bucket->url : source.path)});
  WarnOfLimits(**version, changes);
  return *std::move(version);
}

absl::StatusOr<std::shared_ptr<Version>> VersionSet::Load(const Version::Source& source,
                                                          const Version* old,
                                                          const JobServices& services,
                                                          Changes& changes) const {
  const InFlight::Entry entry = services.in_flight->Add(Activity::kLoading, job_->name);
  Listener* const listener = &changes.init_events;
  const RunOptions options{.listeners = {&listener, 1}, .cancelled = services.is_stopping};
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
      changes.warnings.push_back("signature '" + key +
                                 "' will not be batched: it changes state, or an input or output "
                                 "is a scalar or has a fixed first dimension");
    }
  }
}

void VersionSet::Publish(Loaded loaded, const Paths& present, Changes& changes) {
  std::erase_if(failures_, [&](const auto& entry) { return !present.contains(entry.first); });
  std::erase_if(stamps_, [&](const auto& entry) { return !loaded.contains(entry.first); });
  const MutexLock lock(mutex_);
  loaded_.swap(loaded);  // The old versions are then freed without the mutex held.
  for (const auto& [number, version] : loaded) {
    if (loaded_.contains(number)) continue;
    states_[number] = {Phase::kEnd};
    changes.notices.push_back(absl::StrCat("unloaded version ", number));
    changes.versions.push_back({.is_load = false, .text = changes.notices.back()});
  }
  for (const auto& [number, version] : loaded_) {
    const auto failure = failures_.find(number);
    states_[number] = {Phase::kAvailable,
                       failure != failures_.end() ? failure->second.error : absl::OkStatus()};
  }
  // This forgets the oldest ended versions, and those that failed and have gone from the disk.
  for (auto entry = states_.begin(); entry != states_.end();) {
    const auto& [number, state] = *entry;
    const bool is_too_old =
        state.phase == Phase::kEnd && states_.size() > loaded_.size() + kMaxEndedVersions;
    const bool is_gone = !state.error.ok() && !present.contains(number);
    entry = is_too_old || is_gone ? states_.erase(entry) : std::next(entry);
  }
}

VersionSet::Loaded VersionSet::loaded() const {
  const MutexLock lock(mutex_);
  return loaded_;
}

void VersionSet::SetState(int64_t number, VersionState state) {
  const MutexLock lock(mutex_);
  states_[number] = std::move(state);
}

absl::StatusOr<std::optional<int64_t>> VersionSet::ResolveLabel(const VersionChoice& choice) const {
  if (!choice.label) return choice.number;
  const auto label = job_->versions.labels.find(*choice.label);
  if (label != job_->versions.labels.end()) return label->second;
  return InvalidArgument("Unrecognized servable version label: ", *choice.label);
}

absl::StatusOr<std::shared_ptr<Version>> VersionSet::Find(const VersionChoice& choice) const {
  ASSIGN_OR_RETURN(const std::optional<int64_t> number, ResolveLabel(choice));
  const MutexLock lock(mutex_);
  if (!number && !loaded_.empty())
    return std::prev(loaded_.end(), loaded_.size() > 1 && IsCanary(loaded_.rbegin()->first) ? 2 : 1)
        ->second;
  if (number && loaded_.contains(*number)) return loaded_.at(*number);
  return ServableNotFound(job_->name, number);
}

std::shared_ptr<Version> VersionSet::Latest() const { return Find({}).value_or(nullptr); }

std::vector<std::shared_ptr<Version>> VersionSet::All() const {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<Version>> all;
  all.reserve(loaded_.size());
  for (const auto& [number, version] : loaded_) all.push_back(version);
  return all;
}

std::map<int64_t, VersionState> VersionSet::states() const {
  const MutexLock lock(mutex_);
  return states_;
}

absl::Status ServableNotFound(const std::string& model, std::optional<int64_t> number) {
  return absl::NotFoundError(
      "Servable not found for request: " +
      (number ? absl::StrCat("Specific(", model, ", ", *number, ")") : "Latest(" + model + ")"));
}

}  // namespace graphtap
