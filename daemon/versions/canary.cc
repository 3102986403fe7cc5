#include "daemon/versions/canary.h"

#include <cmath>
#include <filesystem>
#include <sstream>

#include <absl/strings/str_format.h>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"
#include "proto/stable_hash.h"

namespace graphtap {
namespace {

// Without a seed of its own, the canary would get just the requests that sample_requests keeps.
constexpr uint64_t kCanarySeed = 1;

constexpr double kMinFailuresToRollBack = 5;

// The counts are halved at this many, so that a long good record cannot hide a new fault.
constexpr double kRememberedRequests = 2000;

}  // namespace

absl::StatusOr<Rollbacks> ReadRollbacks(const std::string& file) {
  const absl::StatusOr<std::string> text = ReadFile(LocalFileSystem(), file, kMiB);
  if (!text.ok() && !absl::IsNotFound(text.status())) return text.status();
  std::istringstream lines(text.value_or(""));
  Rollbacks all;
  for (int64_t version = 0; lines >> version;) lines >> all[version];
  return all;
}

// Another limit is a decision to try the version again. Another share is not.
void Canary::LoadRollback(const std::string& file) {
  const Rollbacks all = ReadRollbacks(file).value_or(Rollbacks());
  const auto found = all.find(config_.version);
  if (found == all.end() || found->second == config_.max_failure_rate) saved_ = found != all.end();
  if (saved_.value_or(false)) is_rolled_back_ = true;
}

bool Canary::Takes(absl::string_view request_id) const {
  return !is_rolled_back_ && IsInShare(request_id, config_.share, kCanarySeed);
}

std::optional<std::string> Canary::Count(bool was_canarys, bool has_failed) {
  const MutexLock lock(mutex_);
  Counts& counts = was_canarys ? own_ : others_;
  ++counts.requests;
  if (has_failed) ++counts.failures;
  if (own_.requests >= kRememberedRequests) {
    own_ = {own_.requests / 2, own_.failures / 2};
    others_ = {others_.requests / 2, others_.failures / 2};
  }
  if (!was_canarys || !has_failed || own_.failures < kMinFailuresToRollBack) return std::nullopt;

  // Bad callers fail with both versions. So the canary may fail as often as the other version does,
  // and by chance four standard deviations more often.
  const double usual = others_.requests > 0 ? others_.failures / others_.requests : 0;
  const double pooled = (own_.failures + others_.failures) / (own_.requests + others_.requests);
  const double chance =
      others_.requests > 0
          ? 4 * std::sqrt(pooled * (1 - pooled) * (1 / own_.requests + 1 / others_.requests))
          : 0;
  if (own_.failures / own_.requests <= usual + std::max(config_.max_failure_rate, chance) ||
      is_rolled_back_.exchange(true)) {
    return std::nullopt;
  }
  return absl::StrFormat(
      "rolled back the canary, version %d: %.0f of its last %.0f requests failed or had a NaN, and "
      "%.0f of the other version's %.0f",
      config_.version, own_.failures, own_.requests, others_.failures, others_.requests);
}

absl::Status Canary::SaveRollback(const std::string& file) {
  const bool is_rolled_back = is_rolled_back_;
  if (saved_ == is_rolled_back) return absl::OkStatus();
  ASSIGN_OR_RETURN(Rollbacks all, ReadRollbacks(file));
  all[config_.version] = config_.max_failure_rate;
  if (!is_rolled_back) all.erase(config_.version);
  std::string text;
  for (const auto& [version, rate] : all) absl::StrAppendFormat(&text, "%d %.17g\n", version, rate);
  FileSystem& files = LocalFileSystem();
  RETURN_IF_ERROR(files.CreateDirectories(std::filesystem::path(file).parent_path()));
  RETURN_IF_ERROR(ReplaceFile(files, file, text));
  saved_ = is_rolled_back;
  return absl::OkStatus();
}

}  // namespace graphtap
