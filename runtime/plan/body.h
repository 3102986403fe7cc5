// A Body is the form of a step, or of a function, that the passes rewrite.
#pragma once

#include <deque>

#include "graphtap/runtime/resources.h"
#include "runtime/graph/function_library.h"

namespace graphtap {

using Flow = OpDef::Flow;

// Says how an op takes part in a step that has a device. See device/placement.h.
enum class Role : uint8_t {
  kHost,
  kDevice,
  kAnywhere,  // It uses the CPU's kernel, which never looks at the elements.
  kCopy,
  kReport,  // It prints or checks, perhaps after the ops that follow it.
  kFormat,  // It is a StringFormat whose text is needed at once.
};

struct Callee {
  const Function* function = nullptr;
  std::string prefix;  // The names of the function's nodes start with this.
};

// A node whose inputs index Body::ops. Ops run in order, so a control input remains only where its
// source can be dead, on the untaken side of a Switch.
struct Operation : Node {
  bool is_constant() const { return constant.has_value(); }

  // runs() says whether the step executes the op, and is_free() whether a pass may also move, merge
  // or replace it.
  bool runs() const { return !is_dropped && !is_parameter && !is_constant(); }
  bool is_free() const { return runs() && control_inputs.empty() && !is_control_input; }

  // Reads a trait of the op, as in Has(&OpDef::is_pure). A constant or an unknown op has none.
  bool Has(bool OpDef::* trait) const { return op_def != nullptr && op_def->*trait; }

  // A fused op has its layer's name, and its result that of the last op in it. A frozen read's
  // result has its variable's.
  absl::string_view output_name() const { return last_name.empty() ? name : last_name; }

  Tensor constant;
  absl::string_view last_name;
  Flow flow = Flow::kNone;
  std::vector<Callee> callees;
  // This is set for an op that only a pass can make. Other ops use the registry's factory.
  KernelFactory factory;
  bool is_parameter = false;
  bool is_root = false;  // It must run even if nothing reads it.
  bool may_be_dead = false;
  bool is_control_input = false;
  bool is_dropped = false;
  Role role = Role::kHost;
  bool on_side_stream = false;  // Only prints and checks need its results.
  // Sweep() lists here the op that makes each read, or kResult for a result of the body.
  std::vector<int> readers;
};

class Body {
 public:
  static constexpr int kResult = -1;

  Operation& operator[](int id) { return ops_[id]; }
  const Operation& operator[](int id) const { return ops_[id]; }
  int size() const { return static_cast<int>(ops_.size()); }

  // Adds an op and returns its index. References to other ops stay valid.
  int Add(Operation op);
  TensorId AddConstant(Tensor value);
  absl::string_view Keep(std::string name) { return names_.emplace_back(std::move(name)); }

  // Returns the tensor's value, or null unless it is a constant.
  const Tensor* ConstantAt(TensorId id) const;

  // Makes op `id` another op with the same outputs. Attributes that are left out are those of
  // `like`, or else the defaults.
  void ReplaceOp(int id, const OpDef& op_def, std::vector<TensorId> inputs,
                 const std::map<std::string, AttrValue>& attrs = {}, const Node* like = nullptr);

  // Readers of `from` will read `to`, from their next Refresh() or the next Sweep().
  void Redirect(TensorId from, TensorId to) { redirects_[{from.node, from.output}] = to; }
  void Refresh(Operation& op) const;

  // Drops the ops that no root or result needs, and lists the readers of the rest.
  void Sweep();

  // Op `order[k]` becomes op k, and references to ops go stale. Sweep afterwards.
  void Reorder(std::span<const int> order);

  int parameter_count = 0;  // The parameters are the first ops.
  std::vector<TensorId> results;

 private:
  TensorId Follow(TensorId id) const;

  std::deque<Operation> ops_;
  std::deque<std::string> names_;
  std::deque<proto::NodeDef> messages_;
  absl::flat_hash_map<std::pair<int, int>, TensorId> redirects_;
};

// Returns the variable that a handle or reference stands for. Returns null if that is not known.
Variable* VariableAt(const Body& body, TensorId id);

}  // namespace graphtap
