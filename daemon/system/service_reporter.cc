#include "daemon/system/service_reporter.h"

#include <map>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "daemon/system/log.h"

namespace graphtap {
namespace {

// "Jobs: 1 paused, 2 running; listening on 127.0.0.1:8501"
std::string MakeStatusLine(const proto::DaemonStatus& status) {
  std::map<std::string, int> counts;
  for (const proto::JobStatus& job : status.jobs()) ++counts[job.state()];
  const auto add_count = [](std::string* out, const auto& count) {
    absl::StrAppend(out, count.second, " ", count.first);
  };
  std::string line = "Jobs: " + (counts.empty() ? "none" : absl::StrJoin(counts, ", ", add_count));
  if (!status.listen().empty()) line += "; listening on " + absl::StrJoin(status.listen(), ", ");
  if (!status.grpc_listen().empty())
    line += "; gRPC on " + absl::StrJoin(status.grpc_listen(), ", ");
  if (!status.trouble().empty()) line += "; " + status.trouble();
  return line;
}

}  // namespace

void ServiceReporter::ReportHealth(const std::string& stuck_work) {
  const bool is_stuck = !stuck_work.empty();
  if (is_stuck && !was_stuck_) Log(Severity::kError, "stuck: " + stuck_work);
  was_stuck_ = is_stuck;
  if (watchdog_ && !is_stuck) NotifySystemd("WATCHDOG=1");
}

void ServiceReporter::ReportReady(const proto::DaemonStatus& status) {
  status_line_ = MakeStatusLine(status);
  NotifySystemd("READY=1", status_line_);
}

void ServiceReporter::ReportStatus(const proto::DaemonStatus& status) {
  std::string line = MakeStatusLine(status);
  if (line == status_line_) return;
  status_line_ = std::move(line);
  NotifySystemd("", status_line_);
}

}  // namespace graphtap
