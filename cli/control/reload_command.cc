#include "cli/commands.h"
#include "cli/control/daemon_flags.h"

namespace graphtap {
namespace {

class Reload final : public Command {
 public:
  Help Describe() const override {
    return {"reload", "Make a daemon read its config again. A bad one changes nothing.",
            "graphtap reload --config conf/graphtap.toml"};
  }

  void Declare(Flags& flags) override { daemon_.Declare(flags); }
  absl::Status Run() override {
    return daemon_.CallAndPrint(MakeRequest(proto::AdminRequest::RELOAD));
  }

 private:
  DaemonFlags daemon_;
};

}  // namespace

std::unique_ptr<Command> ReloadCommand() { return std::make_unique<Reload>(); }

}  // namespace graphtap
