#include "base/status.h"
#include "cli/commands.h"
#include "cli/models/headings.h"
#include "cli/models/model_flags.h"
#include "cli/models/model_run.h"
#include "program/streams.h"

namespace graphtap {
namespace {

class RunModel final : public Command {
 public:
  Help Describe() const override {
    return {kRunHeading.name, kRunHeading.summary,
            "graphtap run conf/models/thermostat.pbtxt --init init --target step --fetch "
            "temperature --steps 5\n"
            "graphtap run saved_model --feed x=x.npy --out results\n"
            "graphtap run model.pb --feed x=x.npy --fetch y --logdir logs/try"};
  }

  void Declare(Flags& flags) override { flags_.Declare(flags); }

  absl::Status Run() override {
    RETURN_IF_ERROR(flags_.CompleteSpec());
    ASSIGN_OR_RETURN(const auto run,
                     ModelRun::Start(flags_.spec, flags_.logdir, {&ConsoleListener()}));
    RETURN_IF_ERROR(run->TraceTo(flags_.trace));
    for (int64_t step = 0; step < std::max<int64_t>(flags_.steps, 1); ++step) {
      RETURN_IF_ERROR(run->Step());
      RETURN_IF_ERROR(CheckStdout());
    }
    RETURN_IF_ERROR(run->Finish(flags_.out));
    return flags_.out.empty() ? run->ShowFetched() : absl::OkStatus();
  }

 private:
  ModelFlags flags_;
};

}  // namespace

std::unique_ptr<Command> RunCommand() { return std::make_unique<RunModel>(); }

}  // namespace graphtap
