// Inspection finds what is in a graph, and what it costs to run.
#pragma once

#include <functional>

#include "graphtap/runtime/saved_model.h"

namespace graphtap {

// Counts the floating-point operations of one run of a node, where a multiply-add is two.
using FlopCounter = std::function<double(const Node&, std::span<const Shape> inputs,
                                         std::span<const Shape> outputs)>;

// Returns the counters by op. Copy the map to add your own.
const std::map<std::string, FlopCounter, std::less<>>& BuiltInFlopCounters();

struct NodeFacts {
  struct Output {
    DType dtype = DType::kInvalid;
    PartialShape shape;
  };

  std::string name;  // Inside a function, the name starts with those of its callers.
  const Node* node = nullptr;
  bool runs = false;
  bool logs = false;            // It prints or asserts.
  bool is_unsupported = false;  // The registry lacks its op.
  std::vector<Output> outputs;

  // These are for one step, over all the iterations of any loop. They are unset if they are not
  // known.
  std::optional<double> flops;
  std::optional<double> bytes;  // This counts the bytes read and written.
};

struct Inspection {
  // These are in the order in which they would run, and point into the graph. For an ONNX model
  // there is one for each of its own tensors, and a node's costs are at its first output.
  std::vector<NodeFacts> nodes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  int64_t parameters = 0;  // The elements of variables, and of constant floats that are no scalars.
  uint64_t parameter_bytes = 0;
  absl::Status trouble;  // This says why some shapes are not known.
};

// Returns an input's shape as FLOPs and bytes take it: an open first size is 1, and any other 64.
Shape WithInspectedSizes(Shape declared);

// Finds shapes by running the step on zeros, twice, in a session of its own that may write no file.
// A size that differs between the two is unknown. With no fetches and no targets, the step is all
// that nothing else in the graph reads.
absl::StatusOr<Inspection> Inspect(
    const LoadedModel& model, StepSpec step = {},
    const std::map<std::string, FlopCounter, std::less<>>& counters = BuiltInFlopCounters());

// Loads, for inspection, a model that LoadModel refuses. A missing input gets a stand-in, and it
// and each node that is wrong have an op that starts with kBrokenOp. `problems` gets a line for
// each.
inline constexpr absl::string_view kBrokenOp = "?";
absl::StatusOr<LoadedModel> LoadBrokenModel(const std::string& path,
                                            const std::vector<std::string>& tags,
                                            std::vector<std::string>& problems);

}  // namespace graphtap
