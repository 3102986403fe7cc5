#pragma once

#include "cli/models/graph/graph_flags.h"
#include "present/json.h"

namespace graphtap {

// What the commands that write a graph share.
class RewritingCommand : public Command {
 public:
  absl::Status Run() final;

 protected:
  // `takes_step` is false for a command that keeps the whole graph.
  void DeclareShared(Flags& flags, bool takes_step = true);

  virtual absl::StatusOr<Transformed> Rewrite() = 0;

  // Once the result is written.
  virtual absl::Status Report(const Transformed& /*made*/) { return absl::OkStatus(); }

  // The keys and values of --map.
  virtual void WriteMap(const Transformed& made, Json& json) const;

  // The step with its variables as constants, which also makes `step_` that graph's.
  absl::StatusOr<Transformed> Frozen();

  // The step as what is to be written can hold it: a GraphDef has no room for a SavedModel's
  // variables, so for one they are frozen.
  absl::StatusOr<Transformed> Storable();

  // `later` was made of `earlier`'s graph.
  static Transformed Chain(const Transformed& earlier, Transformed later);

  // Those that a model needs to be loaded again: the nodes that fill its tables, and perhaps those
  // for its variables.
  std::vector<std::string> ListUpkeep(bool with_variables) const;

  bool writes_saved_model() const;

  GraphFlags source_;
  LoadedModel model_;
  std::string directory_;  // The model's.
  StepSpec step_;
  std::string out_;

 private:
  absl::Status CheckOutputs() const;
  absl::Status Write(const Transformed& made) const;
  void ExplainGraphDef(const Transformed& made) const;

  bool takes_step_ = true;
  std::vector<std::string> init_;
  std::string map_;
  Upkeep upkeep_;
};

// The size of a model's files.
uint64_t ModelBytes(const std::string& path);

}  // namespace graphtap
