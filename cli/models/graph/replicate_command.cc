#include "base/status.h"
#include "cli/commands.h"
#include "cli/models/graph/rewriting.h"

namespace graphtap {
namespace {

class ReplicateGraph final : public RewritingCommand {
 public:
  Help Describe() const override {
    return {"graph replicate", "Make copies of a step that share its variables.",
            "graphtap graph replicate train.pb --target train --init init --copies 4 -o four.pb "
            "--map four.json"};
  }

  void Declare(Flags& flags) override {
    constexpr int64_t kMaxCopies = 4096;
    DeclareShared(flags);
    flags.Count("--copies", count_, 1, kMaxCopies, "How many (2)");
  }

  // A SavedModel's signature goes to the first copy, and its saver stays where it is.
  absl::StatusOr<Transformed> Rewrite() override {
    const StepSpec step = step_;
    std::vector<std::string> shared = ListLoadingNodes(/*with_variables=*/true);
    ASSIGN_OR_RETURN(const Transformed part, ExtractStep());
    std::erase_if(shared,
                  [&](const std::string& name) { return !part.graph->FindNode(name).ok(); });
    ASSIGN_OR_RETURN(const Replicas made,
                     Replicate(part.graph, {step_.feeds, step.fetches, step.targets},
                               static_cast<int>(count_), shared));
    for (const auto& names : made.names) copies_.push_back(Chain(part, {made.graph, names}));
    Transformed first = copies_[0];
    for (const Node& node : made.graph->nodes()) {
      if (part.names.contains(std::string(node.name))) first.names.emplace(node.name, node.name);
    }
    return first;
  }

  void WriteMap(const Transformed& /*made*/, Json& json) const override {
    for (const auto& [name, first] : copies_[0].names) {
      json.Key(name).Array(copies_, [&, &name = name](const Transformed& copy) {
        json.String(copy.names.at(name));
      });
    }
  }

 private:
  int64_t count_ = 2;
  std::vector<Transformed> copies_;
};

}  // namespace

std::unique_ptr<Command> GraphReplicateCommand() { return std::make_unique<ReplicateGraph>(); }

}  // namespace graphtap
