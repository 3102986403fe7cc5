#include <absl/strings/match.h>

#include "cli/commands.h"
#include "cli/control/daemon_flags.h"
#include "cli/control/tap_flags.h"

namespace graphtap {
namespace {

class SetTap final : public Command {
 public:
  Help Describe() const override {
    return {"tap", "Record an inner tensor of a model that a daemon is running.",
            "graphtap tap room temperature --config conf/graphtap.toml\n"
            "graphtap tap scorer '*/Relu' --as histogram --every 100 --for 2h\n"
            "graphtap tap scorer logits --range -50:50 --for ever"};
  }

  void Declare(Flags& flags) override {
    const auto parse_lifetime = [](const std::string& text) {
      return absl::EqualsIgnoreCase(text, "ever") ? absl::InfiniteDuration()
                                                  : ParsePositiveDuration(text);
    };
    flags.Argument("JOB", *request_.mutable_job(), "The job's name");
    flags.Argument("TENSOR", *request_.mutable_tap()->mutable_tensor(),
                   "A name, or a shell pattern of names");
    tap_.Declare(flags, "--", TapFlags::Target::kDaemon);
    flags.Parsed("--for", "DURATION", lifetime_, parse_lifetime,
                 "When it expires, or 'ever' (15m)");
    daemon_.Declare(flags);
  }

  absl::Status Run() override {
    request_.set_command(proto::AdminRequest::TAP);
    proto::TapOrder& order = *request_.mutable_tap();
    order.set_form(tap_.form);
    order.set_every(tap_.every);
    order.set_max_bytes(tap_.max_bytes);
    order.set_seconds(absl::ToDoubleSeconds(lifetime_));
    order.set_fails(tap_.fails);
    if (tap_.range) {
      order.add_range(tap_.range->low);
      order.add_range(tap_.range->high);
    }
    return daemon_.CallAndPrint(request_);
  }

 private:
  proto::AdminRequest request_;
  TapFlags tap_;
  absl::Duration lifetime_ = absl::Minutes(15);
  DaemonFlags daemon_;
};

}  // namespace

std::unique_ptr<Command> TapCommand() { return std::make_unique<SetTap>(); }

}  // namespace graphtap
