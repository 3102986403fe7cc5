#include "daemon/config/reloading.h"

#include <absl/strings/str_cat.h>

namespace graphtap {
namespace {

// Only the error's wording depends on this. It does not decide what can be reloaded.
absl::string_view NameChangedSetting(const Config& a, const Config& b) {
  if (a.logdir != b.logdir) return "logdir";
  if (a.state_stem != b.state_stem) return "state_directory";
  if (a.admin_socket != b.admin_socket) return "admin_socket";
  if (a.workers != b.workers) return "workers";
  if (a.http != b.http) return "the limits in [http]";
  if (a.writer.durability != b.writer.durability) return "durability";
  if (a.writer.write_timeout != b.writer.write_timeout) return "write_timeout";
  if (a.writer.max_prints_per_second != b.writer.max_prints_per_second)
    return "max_prints_per_second";
  if (a.listen != b.listen) return "listen";
  if (a.grpc.listen != b.grpc.listen) return "grpc_listen";
  if (a.grpc != b.grpc) return "[grpc]";
  if (a.tls != b.tls) return "what TLS covers";
  if (a.upload != b.upload) return "[upload]";
  if (a.dashboard.max_metric_scalars != b.dashboard.max_metric_scalars)
    return "dashboard.max_metric_scalars";
  if (a.writer.max_segment_bytes != b.writer.max_segment_bytes ||
      a.writer.max_segment_age != b.writer.max_segment_age)
    return "[rotation]";
  if (a.retention != b.retention) return "[retention]";
  if (a.retries_loads != b.retries_loads) return "on_load_error";
  return "a setting outside the jobs";
}

}  // namespace

void CopyReloadableSettings(const Config& from, Config& to) {
  to.jobs = from.jobs;  // These carry writable_directories.
  to.access = from.access;
  if (from.tls.context != nullptr && to.tls.context != nullptr) to.tls.context = from.tls.context;
  to.serving_metrics_path = from.serving_metrics_path;
  to.reload_every = from.reload_every;
  to.is_open_to_all = from.is_open_to_all;
  to.dashboard.is_enabled = from.dashboard.is_enabled;
  to.dashboard.token = from.dashboard.token;
  to.shutdown_timeout = from.shutdown_timeout;
  to.stuck_after = from.stuck_after;
}

bool AreAlike(const Config& a, const Config& b) {
  if (!std::ranges::equal(a.jobs, b.jobs, {}, &JobConfig::text, &JobConfig::text)) return false;
  // The rest is compared as it is, and these two by what they point to.
  Config other = b;
  other.jobs = a.jobs;
  if (a.tls.context && b.tls.context && a.tls.context->settings() == b.tls.context->settings())
    other.tls.context = a.tls.context;
  return a == other;
}

absl::Status CheckReloadable(const Config& running, const Config& next) {
  Config reloaded = running;
  CopyReloadableSettings(next, reloaded);
  if (reloaded == next) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("a change to ", NameChangedSetting(reloaded, next), " needs a restart"));
}

}  // namespace graphtap
