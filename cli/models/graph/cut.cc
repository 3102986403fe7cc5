// extract, freeze, optimize and replicate.

#include "base/status.h"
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
  absl::StatusOr<Transformed> Rewrite() override { return Storable(); }
};

class FreezeGraph final : public RewritingCommand {
 public:
  Help Describe() const override {
    return {"graph freeze", "Turn a step's variables into constants.",
            "graphtap graph freeze saved_model -o frozen.pb"};
  }
  void Declare(Flags& flags) override { DeclareShared(flags); }
  absl::StatusOr<Transformed> Rewrite() override { return Frozen(); }
};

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
    ASSIGN_OR_RETURN(const Transformed frozen, Frozen());
    ASSIGN_OR_RETURN(Transformed made, Optimize(frozen.graph, step_, options_));
    return Chain(frozen, std::move(made));
  }

 private:
  OptimizeOptions options_;
};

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
    std::vector<std::string> shared = ListUpkeep(/*with_variables=*/true);
    ASSIGN_OR_RETURN(const Transformed part, Storable());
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

std::unique_ptr<Command> GraphExtractCommand() { return std::make_unique<ExtractGraph>(); }
std::unique_ptr<Command> GraphFreezeCommand() { return std::make_unique<FreezeGraph>(); }
std::unique_ptr<Command> GraphOptimizeCommand() { return std::make_unique<OptimizeGraph>(); }
std::unique_ptr<Command> GraphReplicateCommand() { return std::make_unique<ReplicateGraph>(); }

}  // namespace graphtap
