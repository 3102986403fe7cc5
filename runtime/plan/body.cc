#include "runtime/plan/body.h"

#include "runtime/graph/attr_value.h"

namespace graphtap {

int Body::Add(Operation op) {
  ops_.push_back(std::move(op));
  return size() - 1;
}

TensorId Body::AddConstant(Tensor value) {
  Operation op{{.op = "Const", .is_typed = true, .outputs = {{value.dtype()}}}};
  op.constant = std::move(value);
  return {Add(std::move(op))};
}

const Tensor* Body::ConstantAt(TensorId id) const {
  return ops_[id.node].is_constant() ? &ops_[id.node].constant : nullptr;
}

void Body::ReplaceOp(int id, const OpDef& op_def, std::vector<TensorId> inputs,
                     const std::map<std::string, AttrValue>& attrs, const Node* like) {
  proto::NodeDef& message = messages_.emplace_back();
  for (const auto& [name, attr] : op_def.attrs) {
    const bool is_inherited = like != nullptr && like->op_def->attrs.contains(name);
    (*message.mutable_attr())[name] =
        is_inherited ? like->message->attr().at(name) : EncodeAttr(attr.value);
  }
  for (const auto& [name, value] : attrs) (*message.mutable_attr())[name] = EncodeAttr(value);
  Operation& op = ops_[id];
  op.op = op_def.name;
  op.op_def = &op_def;
  op.message = &message;
  op.inputs = std::move(inputs);
  op.input_dtypes.clear();
  for (const auto [node, output] : op.inputs)
    op.input_dtypes.push_back(ops_[node].outputs[output].dtype);
}

TensorId Body::Follow(TensorId id) const {
  for (auto next = redirects_.find({id.node, id.output}); next != redirects_.end();
       next = redirects_.find({id.node, id.output})) {
    id = next->second;
  }
  return id;
}

void Body::Refresh(Operation& op) const {
  for (TensorId& input : op.inputs) input = Follow(input);
}

void Body::Reorder(std::span<const int> order) {
  std::vector<int> new_id(ops_.size());
  std::deque<Operation> ops;
  for (const int id : order) {
    new_id[id] = static_cast<int>(ops.size());
    ops.push_back(std::move(ops_[id]));
  }
  for (Operation& op : ops) {
    for (TensorId& input : op.inputs) input.node = new_id[input.node];
    for (int& input : op.control_inputs) input = new_id[input];
  }
  for (TensorId& result : results) result.node = new_id[result.node];
  ops_ = std::move(ops);
}

void Body::Sweep() {
  std::vector<int> unvisited;
  const auto need = [&](int id) {
    if (!ops_[id].is_dropped) return;
    ops_[id].is_dropped = false;
    unvisited.push_back(id);
  };
  for (Operation& op : ops_) {
    op.is_dropped = true;
    op.is_control_input = false;
    op.readers.clear();
  }
  for (int id = 0; id < size(); ++id) {
    if (ops_[id].is_root) need(id);
  }
  for (TensorId& result : results) {
    result = Follow(result);
    ops_[result.node].readers.push_back(kResult);
    need(result.node);
  }
  while (!unvisited.empty()) {
    const int id = unvisited.back();
    unvisited.pop_back();
    Refresh(ops_[id]);
    for (const TensorId input : ops_[id].inputs) {
      ops_[input.node].readers.push_back(id);
      need(input.node);
    }
    for (const int input : ops_[id].control_inputs) {
      ops_[input].is_control_input = true;
      need(input);
    }
  }
  redirects_.clear();
  for (Operation& op : ops_) {
    if (op.is_dropped) op.constant.Reset();
  }
}

Variable* VariableAt(const Body& body, TensorId id) {
  const Tensor* const handle = body.ConstantAt(id);
  if (handle == nullptr || handle->dtype() != DType::kResource || handle->size() != 1)
    return nullptr;
  return dynamic_cast<Variable*>(handle->values<Handle>()[0].get());
}

}  // namespace graphtap
