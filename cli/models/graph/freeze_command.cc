#include "cli/commands.h"
#include "cli/models/graph/rewriting.h"

namespace graphtap {
namespace {

class FreezeGraph final : public RewritingCommand {
 public:
  Help Describe() const override {
    return {"graph freeze", "Turn a step's variables into constants.",
            "graphtap graph freeze saved_model -o frozen.pb"};
  }
  void Declare(Flags& flags) override { DeclareShared(flags); }
  absl::StatusOr<Transformed> Rewrite() override { return FreezeStep(); }
};

}  // namespace

std::unique_ptr<Command> GraphFreezeCommand() { return std::make_unique<FreezeGraph>(); }

}  // namespace graphtap
