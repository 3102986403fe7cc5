#include "daemon/config/trial_config.h"

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "graphtap/store/object_store.h"
#include "program/config_table.h"

namespace graphtap {
namespace {

double ReadShare(ConfigTable& table, absl::string_view key, double usual) {
  const double share = table.Number(key).value_or(usual);
  if (!(share >= 0 && share <= 1)) table.Reject(key, "must be from 0 to 1");
  return share;
}

std::optional<double> ReadTolerance(ConfigTable& table, absl::string_view key) {
  const std::optional<double> tolerance = table.Number(key);
  if (tolerance && !(*tolerance >= 0)) table.Reject(key, "must not be negative");
  return tolerance;
}

absl::StatusOr<ShadowConfig> ReadShadow(ConfigTable& job) {
  const bool is_short = job.IsText("shadow");
  ConfigTable table = is_short ? job : job.Table("shadow");
  const char* const key = is_short ? "shadow" : "model";
  table.Require(key);
  const std::string model = table.String(key).value_or("");
  if (IsStoreUrl(model)) table.Reject(key, "must be a local path");
  ShadowConfig shadow{table.Resolve(model)};
  if (is_short) return shadow;
  shadow.share = ReadShare(table, "share", shadow.share);
  shadow.tolerance = {ReadTolerance(table, "rtol"), ReadTolerance(table, "atol").value_or(0)};
  RETURN_IF_ERROR(table.Finish());
  return shadow;
}

absl::StatusOr<CanaryConfig> ReadCanary(ConfigTable table) {
  table.Require("version");
  CanaryConfig canary{.version = table.Count("version").value_or(0)};
  canary.share = ReadShare(table, "share", canary.share);
  canary.max_failure_rate = ReadShare(table, "max_failure_rate", canary.max_failure_rate);
  RETURN_IF_ERROR(table.Finish());
  return canary;
}

}  // namespace

absl::Status ReadTrials(ConfigTable& table, const std::string& state_directory, JobConfig& job) {
  for (const absl::string_view key : {"shadow", "canary"}) {
    if (table.Has(key) && !job.serving) table.Reject(key, "needs serve = true");
  }
  if (job.serving) job.rollback_file = JoinPath(state_directory, "rollbacks/" + job.name);
  if (table.Has("shadow")) {
    ASSIGN_OR_RETURN(job.shadow, ReadShadow(table));
  }
  if (table.Has("canary")) {
    ASSIGN_OR_RETURN(job.canary, ReadCanary(table.Table("canary")));
    if (job.checkpoint) table.Reject("canary", "cannot go with checkpoints, which pin the version");
    if (job.model.check_outputs == OutputCheck::kOff)
      table.Reject("canary", "needs check_outputs, or its NaNs would not be seen");
  }
  return absl::OkStatus();
}

}  // namespace graphtap
