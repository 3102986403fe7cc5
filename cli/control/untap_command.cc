#include "cli/commands.h"
#include "cli/control/daemon_flags.h"

namespace graphtap {
namespace {

class RemoveTap final : public Command {
 public:
  Help Describe() const override {
    return {"untap", "Take a tap off a daemon's job.",
            "graphtap untap room temperature --config conf/graphtap.toml\n"
            "graphtap untap scorer '*'"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("JOB", *request_.mutable_job(), "The job's name");
    flags.Argument("TENSOR", *request_.mutable_tap()->mutable_tensor(),
                   "As it was given to tap, or '*' for all");
    daemon_.Declare(flags);
  }

  absl::Status Run() override {
    request_.set_command(proto::AdminRequest::UNTAP);
    return daemon_.CallAndPrint(request_);
  }

 private:
  proto::AdminRequest request_;
  DaemonFlags daemon_;
};

}  // namespace

std::unique_ptr<Command> UntapCommand() { return std::make_unique<RemoveTap>(); }

}  // namespace graphtap
