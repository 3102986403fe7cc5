// What the transformations share.
#pragma once

#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/workbench.h"
#include "runtime/graph/names.h"

namespace graphtap {

using NameMap = std::map<std::string, std::string>;

// Transform's first half: appends the copies to `message`.
absl::StatusOr<NameMap> CopyNodes(const Graph& graph, const NodeHandler& handler,
                                  proto::GraphDef& message);

// Its second: adds the functions of `source` that are still called, and checks the result.
absl::StatusOr<std::shared_ptr<const Graph>> FinishGraph(proto::GraphDef message,
                                                         const Graph& source);

// For `graph`, which was made of `earlier.graph` and changed no name.
Transformed Continue(const Transformed& earlier, std::shared_ptr<const Graph> graph);

// The new name of a node or a tensor. Empty if it has gone.
std::string MapName(const NameMap& names, const std::string& name);

// With the names that `made` has for the feeds.
StepSpec MapStep(StepSpec step, const Transformed& made);

// For a session that writes no file, and reads only those under the directory.
inline SessionOptions ReadingOnly(const std::string& directory = {}) {
  SessionOptions options{.writable_directories = std::vector<std::string>()};
  options.model_directory = directory;
  return options;
}

// Runs the step's targets once if they need no feed, as those that fill tables do not, and then
// prepares the step.
absl::StatusOr<std::unique_ptr<Plan>> PrepareFilled(Session& session, const StepSpec& step);

bool IsVariable(const Node& node);

// A variable, a table or a queue.
bool HoldsState(const Node& node);

// An error if the graph would be too large for a plan once each call has its own copy of its
// function. It only counts, so call it before making those copies.
absl::Status CheckUnfoldedSize(const Graph& graph);

// Calls to functions give way to their nodes, under the call's name.
absl::StatusOr<std::shared_ptr<const Graph>> InlineCalls(std::shared_ptr<const Graph> graph);

// The graph as it is, or with its calls inlined if that is needed to find what `step` names.
absl::StatusOr<std::shared_ptr<const Graph>> OpenCalls(const std::shared_ptr<const Graph>& graph,
                                                       const StepSpec& step);

// Prints, asserts and CheckNumerics give way to Identity and NoOp, also inside functions.
absl::StatusOr<std::shared_ptr<const Graph>> StripChecks(const Graph& graph);

}  // namespace graphtap
