#pragma once

#include "cli/models/graph/graph_flags.h"
#include "present/json.h"

namespace graphtap {

// The base of the commands that load a model, rewrite its graph, and write the result.
class RewritingCommand : public Command {
 public:
  absl::Status Run() final;

 protected:
  // Declares the flags that all of them have. `takes_step` is false for a command that keeps the
  // whole graph.
  void DeclareShared(Flags& flags, bool takes_step = true);

  virtual absl::StatusOr<Transformed> Rewrite() = 0;

  // Prints more about the result, once it has been written.
  virtual absl::Status Report(const Transformed& /*made*/) { return absl::OkStatus(); }

  // Writes the keys and values of the --map file.
  virtual void WriteMap(const Transformed& made, Json& json) const;

  // Returns the step's graph with its variables as constants, and updates `step_` to its names.
  absl::StatusOr<Transformed> FreezeStep();

  // Returns the step's part of the graph, and updates `step_` to its names. A GraphDef cannot hold
  // a SavedModel's variables, so if one is to be written they are frozen.
  absl::StatusOr<Transformed> ExtractStep();

  // Combines two rewrites into one. `later` was made from `earlier`'s graph.
  static Transformed Chain(const Transformed& earlier, Transformed later);

  // Returns the nodes that the model needs when it is loaded again: those that fill its tables, and
  // if `with_variables`, those that initialise, save and restore its variables.
  std::vector<std::string> ListLoadingNodes(bool with_variables) const;

  bool writes_saved_model() const;

  GraphFlags source_;
  LoadedModel model_;
  std::string directory_;  // Where the model's files are.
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

}  // namespace graphtap
