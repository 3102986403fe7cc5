#pragma once

#include <absl/container/node_hash_map.h>

#include "graphtap/base/mutex.h"
#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/graph.h"

namespace graphtap {

// Says what to run of a graph: a step of the main graph, or one call of a function.
struct Subgraph {
  std::shared_ptr<const Graph> graph;
  std::vector<TensorId> parameters;
  std::vector<TensorId> results;
  std::vector<int> effects;  // Nodes to run even if no result needs them.
};

struct Function : Subgraph {
  std::string name;
  std::vector<DType> parameter_dtypes;
  std::vector<DType> result_dtypes;
};

// A graph's functions. Each is checked only once something calls it. Thread-safe.
class FunctionLibrary {
 public:
  // Both must outlive the library.
  FunctionLibrary(const proto::FunctionDefLibrary& message, const Registry& registry);

  const Registry& registry() const { return registry_; }

  // Returns an op of the registry, or a function as an op. Returns null if there is neither.
  const OpDef* FindOp(absl::string_view name) const;

  // Returns the function with `call`'s attributes in place of its placeholders.
  absl::StatusOr<const Function*> Instantiate(const proto::NameAttrList& call) const
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Entry {
    const proto::FunctionDef* message;
    OpDef op;
  };

  const Registry& registry_;
  absl::node_hash_map<absl::string_view, Entry> entries_;
  mutable Mutex mutex_;
  mutable absl::node_hash_map<std::string, Function> instances_ ABSL_GUARDED_BY(mutex_);
};

// Returns the attributes in a fixed order, less the hints that start with an underscore.
std::string AttrsKey(const google::protobuf::Map<std::string, proto::AttrValue>& attrs);

}  // namespace graphtap
