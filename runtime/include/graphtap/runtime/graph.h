#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/runtime/op_def.h"
#include "graphtap/runtime/registry.h"

namespace graphtap {
namespace proto {
class GraphDef;
class NodeDef;
}  // namespace proto
class FunctionLibrary;

// One output of a node.
struct TensorId {
  int node = 0;  // An index into Graph::nodes().
  int output = 0;

  auto operator<=>(const TensorId&) const = default;
};

struct OutputType {
  DType dtype = DType::kInvalid;
  bool is_ref = false;
};

struct Node {
  // Returns an attribute of the op, with defaults filled in. T is one of AttrValue's types.
  template <typename T>
  absl::StatusOr<T> Attr(const std::string& attr_name) const {
    absl::StatusOr<AttrValue> value = AttrLike(attr_name, T());
    if (!value.ok()) return value.status();
    return std::get<T>(*std::move(value));
  }
  // Does the same as Attr() where that cannot fail: the op declares the attribute, and it is not a
  // shape or a tensor.
  template <typename T>
  T Get(const std::string& attr_name) const {
    return Attr<T>(attr_name).value();
  }
  absl::StatusOr<AttrValue> AttrLike(const std::string& attr_name, const AttrValue& like) const;

  // These are what users call the node and its op. Several nodes may share them, because one node
  // of an ONNX model can become several here.
  absl::string_view shown_name() const { return origin.name.empty() ? name : origin.name; }
  absl::string_view shown_op() const { return origin.op.empty() ? op : origin.op; }

  // Adds "(at node 'NAME', op OP)" to an error.
  absl::Status Blame(const absl::Status& status) const;

  absl::string_view name;
  absl::string_view op;
  std::vector<TensorId> inputs;
  std::vector<int> control_inputs;
  const OpDef* op_def = nullptr;  // Null for an op that the registry lacks.
  // If this is false, an unknown op hides the dtypes, and the two lists below are empty.
  bool is_typed = false;
  std::vector<DType> input_dtypes;
  std::vector<OutputType> outputs;
  const proto::NodeDef* message = nullptr;

  // The node of the user's own model that this one was made for. It is empty if they are the same.
  struct Origin {
    absl::string_view name;
    absl::string_view op;
  } origin;
};

// A validated GraphDef. Immutable.
class Graph {
 public:
  // Reads a binary or text GraphDef; saved_model.h has the rest. `registry` must outlive the graph.
  // An op that it lacks is not an error until a plan needs it.
  static absl::StatusOr<std::shared_ptr<const Graph>> Load(
      const std::string& path, const Registry& registry = BuiltInRegistry());
  static absl::StatusOr<std::shared_ptr<const Graph>> Parse(
      absl::string_view contents, const Registry& registry = BuiltInRegistry());
  static absl::StatusOr<std::shared_ptr<const Graph>> Create(proto::GraphDef message,
                                                             const Registry& registry);
  // Makes the body of one of `library`'s functions, which must outlive it.
  static absl::StatusOr<std::shared_ptr<const Graph>> Create(proto::GraphDef message,
                                                             const FunctionLibrary& library);
  ~Graph();

  // Returns the nodes in the order of the file.
  const std::vector<Node>& nodes() const { return nodes_; }

  // Returns indices of all nodes, each after its inputs, and otherwise in the order of the file.
  const std::vector<int>& order() const { return order_; }

  // Returns the GraphDef, with defaults in place of the attributes that were left out.
  const proto::GraphDef& message() const { return *message_; }

  const Registry& registry() const;
  const FunctionLibrary& library() const { return *library_; }

  // Both take "name" or "name:N". An ONNX name that looks like the second means its own node. An
  // error suggests near names.
  absl::StatusOr<int> FindNode(absl::string_view name) const;
  absl::StatusOr<TensorId> FindTensor(absl::string_view name) const;

 private:
  explicit Graph(proto::GraphDef message);
  std::optional<TensorId> Resolve(absl::string_view name) const;
  absl::Status Build();
  absl::Status AddNodes();
  absl::Status Connect(Node& node);
  absl::Status Sort();

  const std::unique_ptr<proto::GraphDef> message_;
  std::unique_ptr<const FunctionLibrary> own_library_;
  const FunctionLibrary* library_ = nullptr;
  std::vector<Node> nodes_;
  std::vector<int> order_;
  absl::flat_hash_map<absl::string_view, int> by_name_;
};

}  // namespace graphtap
