#include "base/status.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/control/daemon_flags.h"

namespace graphtap {
namespace {

class JobControl final : public Command {
 public:
  Help Describe() const override {
    return {"job", "Pause, resume or restart one of a daemon's jobs.",
            "graphtap job pause room --config conf/graphtap.toml\n"
            "graphtap job restart room"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("ACTION", action_, "pause, resume, or restart, which loads its model afresh");
    flags.Argument("JOB", job_, "The job's name");
    daemon_.Declare(flags);
  }

  absl::Status Run() override {
    using proto::AdminRequest;
    constexpr std::array<absl::string_view, 3> kNames = {"pause", "resume", "restart"};
    constexpr std::array kCommands = {AdminRequest::PAUSE, AdminRequest::RESUME,
                                      AdminRequest::RESTART};
    const absl::StatusOr<size_t> action = Within("ACTION", ParseChoice(action_, kNames));
    if (!action.ok()) return WrongUsage(action.status().message());
    return daemon_.CallAndPrint(MakeRequest(kCommands[*action], job_));
  }

 private:
  std::string action_;
  std::string job_;
  DaemonFlags daemon_;
};

}  // namespace

std::unique_ptr<Command> JobCommand() { return std::make_unique<JobControl>(); }

}  // namespace graphtap
