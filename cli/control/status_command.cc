#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "base/status.h"
#include "cli/commands.h"
#include "cli/control/daemon_flags.h"
#include "present/daemon_status.h"
#include "present/json.h"
#include "present/table.h"
#include "program/streams.h"

namespace graphtap {
namespace {

std::string ToJson(const proto::DaemonStatus& status) {
  std::string out;
  Json json(&out);
  WriteDaemonStatus(status, json);
  return out + "\n";
}

std::string FormatAge(double seconds) {
  return seconds < 60 ? absl::StrFormat("%.1fs", seconds)
                      : absl::FormatDuration(absl::Seconds(std::round(seconds)));
}

std::string ToText(const proto::DaemonStatus& status) {
  std::string out = absl::StrCat(
      "graphtapd, pid ", status.pid(), status.listen().empty() ? "" : ", listening on ",
      absl::StrJoin(status.listen(), ", "), status.grpc_listen().empty() ? "" : ", for gRPC on ",
      absl::StrJoin(status.grpc_listen(), ", "), "\n");
  std::vector<std::vector<std::string>> rows = {
      {"job", "state", "versions", "steps", "failures", "drops", "last success", "running for"}};
  std::string details;
  for (const proto::JobStatus& job : status.jobs()) {
    rows.push_back(
        {job.name(), job.state(), job.versions().empty() ? "-" : absl::StrJoin(job.versions(), ","),
         absl::StrCat(job.steps()), absl::StrCat(job.failures()), absl::StrCat(job.drops()),
         job.has_last_success_seconds() ? FormatAge(job.last_success_seconds()) + " ago" : "-",
         job.has_running_seconds() ? FormatAge(job.running_seconds()) : "-"});
    for (const std::string& tap : job.taps())
      details += EscapeControls("tap of " + job.name() + ": " + tap) + "\n";
    if (!job.last_error().empty())
      details += EscapeControls("last error of " + job.name() + ": " + job.last_error()) + "\n";
  }
  AppendTable(std::move(rows), "lllrrrrr", out);
  out += details;
  if (const proto::UploadStatus& upload = status.upload(); status.has_upload()) {
    absl::StrAppend(&out, "upload to ", EscapeControls(upload.destination()), ": ",
                    upload.segments(), " segment(s) sent, ", upload.pending_segments(),
                    " waiting, ", upload.lost_segments(), " lost\n");
  }
  for (const std::string& trouble : ListTroubles(status))
    out += "unhealthy: " + EscapeControls(trouble) + "\n";
  return out;
}

class ShowStatus final : public Command {
 public:
  Help Describe() const override {
    return {"status", "Show how a daemon's jobs are doing.",
            "graphtap status --config conf/graphtap.toml\n"
            "graphtap status --check --format json"};
  }

  void Declare(Flags& flags) override {
    daemon_.Declare(flags);
    flags.Choice("--format", format_, {"text", "json"}, "How to print the status (text)");
    flags.Switch("--check", check_, "Fail if the daemon or any job is unhealthy");
  }

  absl::Status Run() override {
    ASSIGN_OR_RETURN(const proto::AdminReply reply,
                     daemon_.Call(MakeRequest(proto::AdminRequest::STATUS)));
    absl::Status written =
        WriteOutput(format_ == "json" ? ToJson(reply.status()) : ToText(reply.status()));
    const std::vector<std::string> troubles = ListTroubles(reply.status());
    if (!check_ || troubles.empty()) return written;
    return absl::UnavailableError(absl::StrCat(
        troubles[0],
        troubles.size() > 1 ? absl::StrCat(", and ", troubles.size() - 1, " more") : ""));
  }

 private:
  DaemonFlags daemon_;
  std::string format_ = "text";
  bool check_ = false;
};

}  // namespace

std::unique_ptr<Command> StatusCommand() { return std::make_unique<ShowStatus>(); }

}  // namespace graphtap
