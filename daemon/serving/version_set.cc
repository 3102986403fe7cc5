#include "daemon/serving/version_set.h"

#include <ranges>

#include <absl/hash/hash.h>

#include "base/status.h"
#include "daemon/model_versions.h"
#include "graphtap/base/file_system.h"

namespace graphtap {
namespace {

using Phase = VersionState::Phase;

constexpr absl::Duration kFirstRetry = absl::Seconds(2);
constexpr absl::Duration kLongestRetry = absl::Minutes(10);
constexpr size_t kMaxEndedVersions = 16;

// Changes when a model's files do, as while they are being copied.
uint64_t Fingerprint(const std::string& path, int depth = 2) {
  const FileInfo info = LocalFileSystem().Stat(path).value_or(FileInfo());
  uint64_t sum = absl::HashOf(path, info.size, info.modified, info.identity);
  if (!info.is_directory || depth == 0) return sum;
  for (const DirectoryEntry& entry :
       LocalFileSystem().List(path).value_or(std::vector<DirectoryEntry>()))
    sum += Fingerprint(JoinPath(path, entry.name), depth - 1);
  return sum;
}

}  // namespace

VersionSet::Changes VersionSet::Refresh(InFlight& in_flight, const std::atomic<bool>* cancelled) {
  Changes changes;
  const auto versions = ListVersions(job_->model.path);
  // A directory of versions that has gone away may come back.
  if (!versions && !loaded_.empty() && !LocalFileSystem().Stat(job_->model.path).ok())
    return changes;
  const std::map<int64_t, std::string> present =
      versions.value_or(std::map<int64_t, std::string>{{1, job_->model.path}});
  WarnOfMissing(present, changes);

  Listener* const listener = &changes.heard;
  const RunOptions options{.listeners = {&listener, 1}, .cancelled = cancelled};
  const VersionPolicy& policy = job_->versions;
  Loaded next;
  size_t chosen = 0;
  for (const auto& [number, path] : std::views::reverse(present)) {
    const bool is_chosen = policy.listed.empty() ? chosen < policy.latest
                                                 : std::ranges::count(policy.listed, number) > 0;
    if (!is_chosen && std::ranges::count(std::views::values(policy.labels), number) == 0) continue;
    if (std::shared_ptr<Version> version = Obtain(number, path, in_flight, options, changes)) {
      next[number] = std::move(version);
      ++chosen;
    }
  }
  // With nothing to put in their place, the old ones go on serving.
  Publish(next.empty() ? loaded_ : std::move(next), present, changes);
  // A checkpoint belongs to the model that made it.
  needs_refreshing_ = loaded_.empty() || (versions && !job_->checkpoint);
  return changes;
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

std::shared_ptr<Version> VersionSet::Obtain(int64_t number, const std::string& path,
                                            InFlight& in_flight, const RunOptions& options,
                                            Changes& changes) {
  if (const auto loaded = loaded_.find(number); loaded != loaded_.end()) return loaded->second;
  const uint64_t fingerprint = Fingerprint(path);
  Failure& failure = failures_[number];
  if (failure.fingerprint == fingerprint && SystemClock().Elapsed() < failure.retry_at)
    return nullptr;

  if (failure.delay == absl::ZeroDuration()) SetState(number, {Phase::kLoading});
  const InFlight::Mark mark = in_flight.Add(Activity::kLoading, job_->name);
  absl::StatusOr<std::shared_ptr<Version>> version = Version::Load(job_, number, path, options);
  const std::string name = absl::StrCat("version ", number);
  const bool is_versioned = path != job_->model.path;
  if (!version.ok()) {
    const absl::Duration delay = failure.fingerprint == fingerprint
                                     ? std::min(2 * failure.delay, kLongestRetry)
                                     : kFirstRetry;
    failure = {fingerprint, delay, SystemClock().Elapsed() + delay};
    changes.errors.push_back(is_versioned ? Within(name, version.status()) : version.status());
    SetState(number, {Phase::kEnd, version.status()});
    return nullptr;
  }
  failures_.erase(number);
  if (is_versioned) changes.news.push_back("loaded " + name);
  for (const std::string& warning : (*version)->model().warnings())
    changes.warnings.push_back(warning);
  for (const auto& [key, endpoint] : (*version)->endpoints()) {
    if (!endpoint.plan.ok()) {
      changes.warnings.emplace_back(endpoint.plan.status().message());
    } else if (job_->serving->max_batch_rows > 1 && !endpoint.is_batchable) {
      changes.warnings.push_back(
          "signature '" + key +
          "' will not be batched: it changes state, or its first dimension is fixed");
    }
  }
  return *std::move(version);
}

void VersionSet::Publish(Loaded loaded, const std::map<int64_t, std::string>& present,
                         Changes& changes) {
  std::erase_if(failures_, [&](const auto& entry) { return !present.contains(entry.first); });
  const std::lock_guard lock(mutex_);
  loaded_.swap(loaded);  // The old ones are freed after the lock is.
  for (const auto& [number, version] : loaded) {
    if (loaded_.contains(number)) continue;
    states_[number] = {Phase::kEnd};
    changes.news.push_back(absl::StrCat("unloaded version ", number));
  }
  for (const auto& [number, version] : loaded_) states_[number] = {Phase::kAvailable};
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
