#include "cli/commands.h"
#include "cli/models/graph/rewriting.h"

namespace graphtap {
namespace {

class ExtractGraph final : public RewritingCommand {
 public:
  Help Describe() const override {
    return {"graph extract", "Copy the part of a graph between some inputs and outputs.",
            "graphtap graph extract model.pb --input block3/Relu --fetch logits -o head.pb"};
  }
  void Declare(Flags& flags) override { DeclareShared(flags); }
  absl::StatusOr<Transformed> Rewrite() override { return ExtractStep(); }
};

}  // namespace

std::unique_ptr<Command> GraphExtractCommand() { return std::make_unique<ExtractGraph>(); }

}  // namespace graphtap
