#include "base/status.h"
#include "cli/commands.h"
#include "cli/models/graph/rewriting.h"

namespace graphtap {
namespace {

class OptimizeGraph final : public RewritingCommand {
 public:
  Help Describe() const override {
    return {"graph optimize", "Freeze a step, fold what is constant, and fuse its layers.",
            "graphtap graph optimize saved_model --strip -o lean.pb"};
  }

  void Declare(Flags& flags) override {
    DeclareShared(flags);
    flags.Switch("--strip", options_.strips_checks, "Remove its prints, asserts and CheckNumerics");
  }

  absl::StatusOr<Transformed> Rewrite() override {
    ASSIGN_OR_RETURN(const Transformed frozen, FreezeStep());
    ASSIGN_OR_RETURN(Transformed made, Optimize(frozen.graph, step_, options_));
    return Chain(frozen, std::move(made));
  }

 private:
  OptimizeOptions options_;
};

}  // namespace

std::unique_ptr<Command> GraphOptimizeCommand() { return std::make_unique<OptimizeGraph>(); }

}  // namespace graphtap
