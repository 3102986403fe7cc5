#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graphtap/runtime/graph.h"

namespace graphtap {

struct NodeSpec {
  std::string name;
  std::string op;
  std::vector<std::string> inputs;         // "name" or "name:N".
  std::map<std::string, AttrValue> attrs;  // Those that follow from the inputs can be left out.
  std::vector<std::string> control_inputs;
};

// Makes a graph in code. Nodes can come in any order, and Build() reports any mistake.
//
//   GraphBuilder builder;
//   builder.Add({"twice", "AddV2", {builder.Placeholder("x", DType::kFloat), "x"}});
//   auto graph = builder.Build();
class GraphBuilder {
 public:
  GraphBuilder();
  ~GraphBuilder();

  // Each returns the node's name.
  std::string Add(const NodeSpec& node);
  std::string Const(const std::string& name, const Tensor& value);
  std::string Placeholder(const std::string& name, DType dtype, const PartialShape& shape = {});

  // Adds a function to the library. Its parameters are `body`'s placeholders, in order, and
  // `results` are tensors of `body` with their dtypes. A node calls it by having it as its op.
  FunctionName Function(const std::string& name, const GraphBuilder& body,
                        const std::vector<std::pair<std::string, DType>>& results);

  absl::StatusOr<std::shared_ptr<const Graph>> Build(
      const Registry& registry = BuiltInRegistry()) const;

  // Returns the nodes so far as a binary GraphDef.
  std::string Serialize() const;

 private:
  const std::unique_ptr<proto::GraphDef> message_;
};

}  // namespace graphtap
