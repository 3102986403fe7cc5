#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graphtap/runtime/graph.h"
#include "graphtap/runtime/listener.h"

namespace graphtap {

struct SessionOptions {
  Device device = Device::kCpu;

  // The graph may write files only under these. Nothing means anywhere.
  std::optional<std::vector<std::string>> writable_directories;
};

// What a step is given and must do. Tensors are "name" or "name:N".
struct StepSpec {
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;  // Nodes to run for their effects.
};

// The part of a graph that one StepSpec needs, ready to run. Thread-safe.
class Plan {
 public:
  virtual ~Plan() = default;

  // Whether `feeds`, in the StepSpec's order, have the dtypes and shapes that the graph declares.
  virtual absl::Status CheckFeeds(std::span<const Tensor> feeds) const = 0;

  // Runs one step and returns the fetches. With no listeners, prints go to the console.
  virtual absl::StatusOr<std::vector<Tensor>> Run(
      std::span<const Tensor> feeds = {}, std::span<Listener* const> listeners = {}) const = 0;
};

// A graph and its state, which all its plans share: variables, and how often each node printed.
// Thread-safe.
class Session {
 public:
  explicit Session(std::shared_ptr<const Graph> graph, SessionOptions options = {});
  ~Session();

  // Does all the work that does not depend on the values fed. The plan may outlive the session.
  absl::StatusOr<std::unique_ptr<Plan>> Prepare(const StepSpec& spec);

  // The Print and Assert nodes that no plan so far would run.
  std::vector<const Node*> UnplannedLoggingNodes() const;

  struct State;

 private:
  const std::shared_ptr<State> state_;
};

}  // namespace graphtap
