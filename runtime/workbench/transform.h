// Holds what the transformations share.
#pragma once

#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/workbench.h"
#include "runtime/graph/names.h"

namespace graphtap {

using NameMap = std::map<std::string, std::string>;

// Does the first half of Transform(): appends the copies to `message`.
absl::StatusOr<NameMap> CopyNodes(const Graph& graph, const NodeHandler& handler,
                                  proto::GraphDef& message);

// Does the second half of Transform(): adds the functions of `source` that are still called, and
// checks the result.
absl::StatusOr<std::shared_ptr<const Graph>> FinishGraph(proto::GraphDef message,
                                                         const Graph& source);

// Returns `earlier` with `graph` in place of its own. `graph` was made from that one, and changed
// no name.
Transformed Continue(const Transformed& earlier, std::shared_ptr<const Graph> graph);

// Returns the new name of a node or a tensor. Returns an empty value if it has gone.
std::string MapName(const NameMap& names, const std::string& name);

// Returns the step with the names that `made` has for its feeds.
StepSpec MapStep(StepSpec step, const Transformed& made);

// Returns the options for a session that writes no file, and reads only those under the directory.
inline SessionOptions ReadingOnly(const std::string& directory = {}) {
  SessionOptions options{.writable_directories = std::vector<std::string>()};
  options.model_directory = directory;
  return options;
}

// Runs the step's targets once if they need no feed, as those that fill tables do not, and then
// prepares the step.
absl::StatusOr<std::unique_ptr<Plan>> PrepareFilled(Session& session, const StepSpec& step);

bool IsVariable(const Node& node);

// Returns whether the node is a variable, a table or a queue.
bool HoldsState(const Node& node);

// Fails if the graph would be too large for a plan once each call has its own copy of its function.
// It only counts, so call it before making those copies.
absl::Status CheckUnfoldedSize(const Graph& graph);

// Replaces each call with its function's nodes, under the call's name.
absl::StatusOr<std::shared_ptr<const Graph>> InlineCalls(std::shared_ptr<const Graph> graph);

// Returns the graph as it is, or with its calls inlined if that is needed to find what `step`
// names.
absl::StatusOr<std::shared_ptr<const Graph>> OpenCalls(const std::shared_ptr<const Graph>& graph,
                                                       const StepSpec& step);

// Replaces prints, asserts and CheckNumerics with Identity and NoOp, also inside functions.
absl::StatusOr<std::shared_ptr<const Graph>> StripChecks(const Graph& graph);

}  // namespace graphtap
