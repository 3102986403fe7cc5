#include "daemon/versions/canary.h"

#include <cmath>
#include <filesystem>

#include <absl/strings/str_format.h>

#include "base/status.h"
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

void Canary::LoadRollback() {
  constexpr size_t kMaxFileBytes = 1000;
  is_saved_ =
      ReadFile(LocalFileSystem(), config_.rollback_file, kMaxFileBytes).value_or("") == Identity();
  if (is_saved_) is_rolled_back_ = true;
}

// A change to the share alone is not a decision to trust the version again.
std::string Canary::Identity() const {
  return absl::StrCat("version ", config_.version, ", max_failure_rate ", config_.max_failure_rate,
                      "\n");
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

absl::Status Canary::SaveRollback() {
  if (!is_rolled_back_ || is_saved_) return absl::OkStatus();
  FileSystem& files = LocalFileSystem();
  RETURN_IF_ERROR(
      files.CreateDirectories(std::filesystem::path(config_.rollback_file).parent_path()));
  RETURN_IF_ERROR(ReplaceFile(files, config_.rollback_file, Identity()));
  is_saved_ = true;
  return absl::OkStatus();
}

}  // namespace graphtap
