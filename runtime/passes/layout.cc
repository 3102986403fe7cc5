// Graphs from ONNX have their channels first, and a transpose on each side of every convolution.
// This moves the transposes that put channels first down past the ops that do not mind, until they
// meet those that put them last again, and both go.

#include <numeric>

#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// Axis k of a tensor with its channels first is this axis of the one with them last.
Shape ToChannelsFirst(int64_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Shape Inverse(const Shape& order) {
  Shape inverse(order.size());
  for (int64_t k = 0; k < std::ssize(order); ++k) inverse[order[k]] = k;
  return inverse;
}

class TransposeSinker {
 public:
  TransposeSinker(Body& body, const Registry& registry)
      : body_(body), registry_(registry), count_(body.size()) {}

  void Run() {
    for (int id = 0; id < count_; ++id) {
      body_.Refresh(body_[id]);
      if (body_[id].is_free() && !body_[id].may_be_dead && body_[id].op_def->is_pure) Visit(id);
      order_.push_back(id);
    }
    body_.Sweep();
    if (body_.size() > count_) body_.Reorder(order_);
  }

 private:
  std::optional<Shape> Indices(TensorId id) const {
    const Tensor* const value = body_.ConstantAt(id);
    if (value == nullptr) return std::nullopt;
    absl::StatusOr<Shape> indices = ReadIndices(*value);
    return indices.ok() ? std::optional(*std::move(indices)) : std::nullopt;
  }

  // Returns the tensor's rank if a transpose has put its channels first, and otherwise 0.
  int64_t RankIfPermuted(TensorId id) const {
    const Operation& op = body_[id.node];
    const Shape order =
        op.is_free() && op.op == "Transpose" ? Indices(op.inputs[1]).value_or(Shape()) : Shape();
    const int64_t rank = std::ssize(order);
    return (rank == 4 || rank == 5) && order == ToChannelsFirst(rank) ? rank : 0;
  }

  TensorId Constant(Tensor value) {
    order_.push_back(body_.size());
    return body_.AddConstant(std::move(value));
  }

  // Adds a constant with the dtype and the shape of `like`.
  TensorId Constant(const Shape& values, const Tensor& like) {
    Tensor wide = *Tensor::Allocate(DType::kInt64, like.shape());
    std::ranges::copy(values, wide.mutable_values<int64_t>().begin());
    return Constant(*CastTo(wide, like.dtype()));
  }

  // Each of these changes `input` to suit tensors with their channels last, if it can.
  bool PermuteData(TensorId& input) {
    if (RankIfPermuted(input) == std::ssize(permutation_)) {
      input = body_[input.node].inputs[0];
      return true;
    }
    const Tensor* const value = body_.ConstantAt(input);
    if (value == nullptr || value->rank() > std::ssize(permutation_)) return false;
    if (value->rank() == 0) return true;
    Shape shape = value->shape();
    shape.insert(shape.begin(), permutation_.size() - shape.size(), 1);
    absl::StatusOr<Tensor> turned = Transposed(value->Reshaped(shape), Inverse(permutation_));
    if (!turned.ok()) return false;
    input = Constant(*std::move(turned));
    return true;
  }

  bool PermuteAxes(TensorId& input) {
    std::optional<Shape> axes = Indices(input);
    if (!axes) return false;
    for (int64_t& axis : *axes) {
      const absl::StatusOr<int> resolved = ResolveAxis(axis, static_cast<int>(permutation_.size()));
      if (!resolved.ok()) return false;
      axis = permutation_[*resolved];
    }
    input = Constant(*axes, *body_.ConstantAt(input));
    return true;
  }

  bool PermutePaddings(TensorId& input) {
    const std::optional<Shape> given = Indices(input);
    if (!given || body_.ConstantAt(input)->shape() != Shape{std::ssize(permutation_), 2})
      return false;
    Shape pads = *given;
    std::rotate(pads.begin() + 2, pads.begin() + 4, pads.end());
    input = Constant(pads, *body_.ConstantAt(input));
    return true;
  }

  bool PermuteInputs(const Operation& op, std::vector<TensorId>& inputs) {
    const auto permute_data = [&](TensorId& input) { return PermuteData(input); };
    if (op.Has(&OpDef::is_elementwise)) return std::ranges::all_of(inputs, permute_data);
    if (op.op == "ConcatV2") {
      const auto is_permuted = [&](TensorId input) { return RankIfPermuted(input) > 0; };
      const std::span parts = std::span(inputs).first(inputs.size() - 1);
      return std::ranges::all_of(parts, is_permuted) && std::ranges::all_of(parts, permute_data) &&
             PermuteAxes(inputs.back());
    }
    if (inputs.empty() || RankIfPermuted(inputs[0]) == 0) return false;
    if (op.op == "Pad" || op.op == "PadV2" || op.op == "_RepeatPad")
      return PermuteData(inputs[0]) && PermutePaddings(inputs[1]);
    const bool reduces =
        (op.op == "Mean" || op.op == "Sum" || op.op == "Max") && op.Get<bool>("keep_dims");
    if (reduces || op.op == "SplitV") return PermuteData(inputs[0]) && PermuteAxes(inputs.back());
    if (op.op == "_Resize")
      return op.Get<std::vector<int64_t>>("axes").empty() && PermuteData(inputs[0]);
    return op.op == "Shape" && PermuteData(inputs[0]);
  }

  void Visit(int id) {
    Operation& op = body_[id];
    const auto turned =
        std::ranges::find_if(op.inputs, [&](TensorId input) { return RankIfPermuted(input) > 0; });
    if (turned == op.inputs.end()) return;
    permutation_ = ToChannelsFirst(RankIfPermuted(*turned));
    const TensorId permutation = body_[turned->node].inputs[1];
    if (op.op == "Transpose") {
      if (turned == op.inputs.begin() && Indices(op.inputs[1]) == Inverse(permutation_) &&
          !op.is_root)
        body_.Redirect({id}, body_[turned->node].inputs[0]);
      return;
    }
    Operation moved = op;
    if (!PermuteInputs(op, moved.inputs)) return;
    const int moved_id = Append(std::move(moved));
    if (op.op == "_Resize") {
      body_.ReplaceOp(moved_id, *op.op_def, body_[moved_id].inputs,
                      {{"axes", std::vector(permutation_.begin(), permutation_.end())}}, &op);
    }
    if (op.op == "Shape") {
      const TensorId axis = Constant(Tensor::Scalar(0));
      return body_.ReplaceOp(id, *registry_.FindOp("GatherV2"), {{moved_id}, permutation, axis});
    }
    const OpDef& transpose = *registry_.FindOp("Transpose");
    for (int k = 1; k < std::ssize(op.outputs); ++k) {
      const int added = Append(op);
      body_[added].outputs.resize(1);
      body_.ReplaceOp(added, transpose, {{moved_id, k}, permutation});
      body_.Redirect({id, k}, {added});
    }
    op.outputs.resize(1);
    body_.ReplaceOp(id, transpose, {{moved_id}, permutation});
  }

  int Append(Operation op) {
    order_.push_back(body_.size());
    return body_.Add(std::move(op));
  }

  Body& body_;
  const Registry& registry_;
  const int count_;
  std::vector<int> order_;
  Shape permutation_;  // This is the permutation for the op at hand.
};

}  // namespace

void CancelTransposes(Body& body, const PassContext& context) {
  if (context.IsOn(Pass::kLayout)) TransposeSinker(body, context.registry).Run();
}

}  // namespace graphtap
