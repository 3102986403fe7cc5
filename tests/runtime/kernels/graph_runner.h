#pragma once

#include "tests/runtime/run_graph.h"

namespace graphtap {

// A graph with state, whose nodes a test adds and then runs one at a time.
class GraphRunner {
 public:
  // Adds a node whose inputs are `nodes` and then `constants`, and returns its name.
  std::string Add(const std::string& op, std::vector<std::string> nodes,
                  const std::vector<Tensor>& constants = {},
                  std::map<std::string, AttrValue> attrs = {}) {
    for (const Tensor& constant : constants) nodes.push_back(builder_.Const(NewName(), constant));
    return builder_.Add({NewName(), op, std::move(nodes), std::move(attrs)});
  }

  // Builds the graph and opens a session. No node may be added afterwards.
  void Start(SessionOptions options = {}) {
    graph_ = Must(builder_.Build());
    session_.emplace(graph_, std::move(options));
  }

  // Runs the node, and returns its first output, "" if it has none, or the error.
  std::string Run(const std::string& node, const RunOptions& options = {}) {
    StepSpec spec{.targets = {node}};
    if (!graph_->nodes()[Must(graph_->FindNode(node))].outputs.empty()) spec.fetches = {node};
    const auto results = Must(session_->Prepare(spec))->RunWith({}, options);
    if (!results.ok()) return results.status().ToString();
    return results->empty() ? "" : Show(results->front());
  }

 private:
  std::string NewName() { return absl::StrCat("n", count_++); }

  GraphBuilder builder_;
  int count_ = 0;
  std::shared_ptr<const Graph> graph_;
  std::optional<Session> session_;
};

}  // namespace graphtap
