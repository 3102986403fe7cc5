// Transformations make one graph from another. Nothing here changes its input. docs/workbench.md is
// the guide.
#pragma once

#include <functional>

#include "graphtap/runtime/graph_builder.h"
#include "graphtap/runtime/saved_model.h"

namespace graphtap {

struct Transformed {
  std::shared_ptr<const Graph> graph;

  // The new name of each node that is left. Its outputs keep their numbers. A tensor that has gone
  // elsewhere has an entry of its own, as "node:N".
  std::map<std::string, std::string> names;
};

// The copy of a node, as a handler may change it. Its inputs go by the old graph's names, or by
// those of helpers.
struct NodeCopy : NodeSpec {
  std::string device;
  bool keeps_attrs = true;        // `attrs` are then set over the original's.
  bool is_dropped = false;        // What waited for it waits for its control inputs instead.
  std::vector<NodeSpec> helpers;  // New nodes, which go before it.
};
using NodeHandler = std::function<absl::Status(const Node& original, NodeCopy& copy)>;

// Copies each node as `handler` says, with the functions that the copies call.
absl::StatusOr<Transformed> Transform(const Graph& graph, const NodeHandler& handler);

// The functions below keep only what `step` needs, and keep the names of its feeds, fetches and
// targets. If it names a tensor inside a called function, as "call/node", the calls are inlined
// first.

// Cuts the step out of the graph. Each feed becomes a placeholder.
absl::StatusOr<Transformed> Extract(const std::shared_ptr<const Graph>& graph,
                                    const StepSpec& step);

// Variables become constants with `values`, as Session::SnapshotVariables gives them. Fails if the
// step changes one.
absl::StatusOr<Transformed> Freeze(const std::shared_ptr<const Graph>& graph, const StepSpec& step,
                                   const std::map<std::string, Tensor>& values);

struct OptimizeOptions {
  bool fuses = true;           // Fusing makes _FusedConv2D and _FusedMatMul ops.
  bool strips_checks = false;  // The checks are prints, asserts and CheckNumerics.
};

// Inlines calls, folds constants and batch norms, and merges equal nodes.
absl::StatusOr<Transformed> Optimize(const std::shared_ptr<const Graph>& graph,
                                     const StepSpec& step, const OptimizeOptions& options = {});

// Optimizes, and then stores the constant weights of convolutions and products, and their biases,
// in eight bits. With `samples`, each a value for every feed, it also rounds those layers' inputs,
// over the ranges that the samples give them. Those runs may read files under `model_directory`.
absl::StatusOr<Transformed> Quantize(const std::shared_ptr<const Graph>& graph,
                                     const StepSpec& step,
                                     std::span<const std::vector<Tensor>> samples = {},
                                     const std::string& model_directory = {});

struct Replicas {
  std::shared_ptr<const Graph> graph;
  // Each copy has a map like Transformed::names.
  std::vector<std::map<std::string, std::string>> names;
};

// Makes copies of the step under replica_0/ and so on. They share its variables, tables and queues.
// The nodes `shared`, such as those that initialise these, stay as they are.
absl::StatusOr<Replicas> Replicate(const std::shared_ptr<const Graph>& graph, const StepSpec& step,
                                   int count, const std::vector<std::string>& shared = {});

// Names a device, as in "/job:ps/replica:0/task:1/device:GPU:0". Any part can be left out.
struct DeviceSpec {
  static absl::StatusOr<DeviceSpec> Parse(absl::string_view text);
  std::string ToString() const;

  // Returns this spec, with each part that `own` has taken from `own`.
  DeviceSpec OverriddenBy(const DeviceSpec& own) const;

  std::optional<std::string> job;
  std::optional<int> replica;
  std::optional<int> task;
  std::optional<std::string> type;
  std::optional<int> index;
};

struct PlaceOptions {
  DeviceSpec worker;
  std::vector<DeviceSpec> variable_devices;  // If this is empty, variables go to the worker too.
  bool balances_size = false;                // If this is false, variables are dealt out in turn.
  bool keeps_placed = false;  // If this is false, a node's own device parts win, one by one.
};

// Gives every node of the graph a device. What updates a variable, or is colocated with it, goes
// with it.
absl::StatusOr<Transformed> Place(const Graph& graph, const PlaceOptions& options);

// Writes a binary GraphDef, or text if the name ends in .pbtxt.
absl::Status WriteGraph(const Graph& graph, const std::string& path);

// The nodes that a SavedModel needs besides its signatures'. Any other model has none.
struct Upkeep {
  std::vector<std::string> init;              // They fill its tables.
  std::vector<std::string> saver;             // They save, restore and initialise its variables.
  std::map<std::string, std::string> assets;  // The full path that each of these nodes is fed.
};
absl::StatusOr<Upkeep> FindUpkeep(const std::string& model_path,
                                  const std::vector<std::string>& tags = {});

// Lets a SavedModel's graph run with its assets' paths not fed: each becomes a default. To be
// frozen, it must also drop the ops that store them in variables.
absl::StatusOr<std::shared_ptr<const Graph>> SettleAssets(
    const std::shared_ptr<const Graph>& graph, const std::map<std::string, std::string>& assets,
    bool drops_stores);

// Writes `made` into an empty directory as a SavedModel like the one at `source`: with its assets,
// with its variables if the saver is left, and with what is left of its signatures and collections.
// Returns the keys of the signatures of which nothing is.
absl::StatusOr<std::set<std::string>> WriteSavedModel(const Transformed& made,
                                                      const std::string& source,
                                                      const std::vector<std::string>& tags,
                                                      const std::string& directory);

}  // namespace graphtap
