// Graphs from ONNX have their channels first, and a transpose on each side of every convolution.
// This moves the transposes that put channels first down past the ops that do not mind, until they
// meet those that put them last again, and both go.

#include <numeric>

#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/passes/formulas.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"
#include "runtime/tensor/axis_order.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// Axis k of a tensor with its channels first is this axis of the one with them last.
Shape ToChannelsFirst(int64_t rank) { return WithChannelsFirst(AllAxes(rank)); }

Shape Inverse(const Shape& order) {
  Shape inverse(order.size());
  for (int64_t k = 0; k < std::ssize(order); ++k) inverse[order[k]] = k;
  return inverse;
}

class TransposeSinker {
 public:
  TransposeSinker(Body& body, const PassContext& context)
      : body_(body),
        registry_(context.registry),
        has_own_ops_(context.options.device == Device::kCpu && !context.is_for_file),
        count_(body.size()) {}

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
    return rank >= (has_own_ops_ ? 3 : 4) && rank <= 5 && order == ToChannelsFirst(rank) ? rank : 0;
  }

  // Returns the length of a vector of sizes, or 0 if that is not known.
  int64_t LengthOf(TensorId id) const {
    const Operation& op = body_[id.node];
    if (op.is_constant()) return op.constant.rank() == 1 ? op.constant.size() : 0;
    if (op.op == "GatherV2" && body_[op.inputs[0].node].op == "Shape")
      return LengthOf(op.inputs[1]);
    if (op.op == "_SizesForZeros") return LengthOf(op.inputs[1]);
    if (op.op == "ExpandDims") return 1;
    if (op.op == "ConcatV2") {
      int64_t length = 0;
      for (const TensorId part : std::span(op.inputs).first(op.inputs.size() - 1)) {
        const int64_t more = body_[part.node].op == "ConcatV2" ? 0 : LengthOf(part);
        if (more == 0) return 0;
        length += more;
      }
      return length;
    }
    return op.op == "Pack" ? std::ssize(op.inputs) : 0;
  }

  // Returns the rank of a reshaped tensor, such as a squeeze-and-excite block's gates, or else 0.
  int64_t RankIfReshaped(TensorId id) const {
    const Operation* op = &body_[id.node];
    if (op->runs() && op->Has(&OpDef::is_elementwise) && op->inputs.size() == 1)
      op = &body_[op->inputs[0].node];
    return op->runs() && op->op == "Reshape" ? LengthOf(op->inputs[1]) : 0;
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

  // Adds an op that goes by the name of op `like`.
  TensorId AddOp(int like, absl::string_view op, std::vector<TensorId> inputs, DType dtype,
                 const std::map<std::string, AttrValue>& attrs = {}) {
    const int added = Append(body_[like]);
    body_[added].is_root = false;
    body_[added].outputs = {{dtype}};
    body_.ReplaceOp(added, *registry_.FindOp(op), std::move(inputs), attrs);
    return {added};
  }

  DType DTypeOf(TensorId id) const { return body_[id.node].outputs[id.output].dtype; }

  TensorId Order(const Shape& order) {
    return Constant(order, *Tensor::Allocate(DType::kInt32, {std::ssize(order)}));
  }

  // This is for a tensor of the same rank that comes from elsewhere. One transpose of it saves two.
  bool TransposeToChannelsLast(TensorId& input) {
    input = RankIfPermuted(input) == std::ssize(permutation_)
                ? body_[input.node].inputs[0]
                : AddOp(at_, "Transpose", {input, Order(Inverse(permutation_))}, DTypeOf(input));
    return true;
  }

  // Each of these changes `input` to suit tensors with their channels last, if it can.
  bool PermuteData(TensorId& input) {
    if (std::max(RankIfPermuted(input), RankIfReshaped(input)) == std::ssize(permutation_))
      return TransposeToChannelsLast(input);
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

  // This is for a list that is computed in each step, and is known to have an entry for each axis.
  TensorId PermuteEntries(TensorId list) {
    return AddOp(at_, "GatherV2", {list, Order(Inverse(permutation_)), Constant(Tensor::Scalar(0))},
                 DTypeOf(list));
  }

  bool PermutePaddings(TensorId& input) {
    const Operation& source = body_[input.node];
    if (source.op == "Reshape" && body_[source.inputs[0].node].op == "_PadAmounts") {
      input = PermuteEntries(input);
      return true;
    }
    const std::optional<Shape> given = Indices(input);
    if (!given || body_.ConstantAt(input)->shape() != Shape{std::ssize(permutation_), 2})
      return false;
    Shape pads = *given;
    std::rotate(pads.begin() + 2, pads.begin() + 4, pads.end());
    input = Constant(pads, *body_.ConstantAt(input));
    return true;
  }

  // The bounds of an ONNX slice or pad have an entry for each axis.
  bool PermuteSlice(std::vector<TensorId>& inputs) {
    const absl::string_view rule = body_[inputs[1].node].op;
    if (!has_own_ops_ || (rule != "_SliceBounds" && rule != "_PadAmounts")) return false;
    for (TensorId& bounds : std::span(inputs).subspan(1)) bounds = PermuteEntries(bounds);
    return PermuteData(inputs[0]);
  }

  bool PermuteInputs(const Operation& op, std::vector<TensorId>& inputs) {
    const auto permute_data = [&](TensorId& input) { return PermuteData(input); };
    if (op.Has(&OpDef::is_elementwise)) return std::ranges::all_of(inputs, permute_data);
    if (op.op == "ConcatV2") {
      const auto is_permuted = [&](TensorId input) { return RankIfPermuted(input) > 0; };
      const std::span parts = std::span(inputs).first(inputs.size() - 1);
      return 2 * std::ranges::count_if(parts, is_permuted) >= std::ssize(parts) &&
             PermuteAxes(inputs.back()) && std::ranges::all_of(parts, [&](TensorId& part) {
               const Tensor* const value = body_.ConstantAt(part);
               const bool is_whole = value != nullptr && value->rank() == std::ssize(permutation_);
               return is_whole ? PermuteData(part) : TransposeToChannelsLast(part);
             });
    }
    if (inputs.empty() || RankIfPermuted(inputs[0]) == 0) return false;
    if (op.op == "Pad" || op.op == "PadV2" || op.op == "_RepeatPad")
      return PermuteData(inputs[0]) && PermutePaddings(inputs[1]);
    const bool reduces =
        (op.op == "Mean" || op.op == "Sum" || op.op == "Max") && op.Get<bool>("keep_dims");
    if (reduces || op.op == "SplitV") return PermuteData(inputs[0]) && PermuteAxes(inputs.back());
    if (op.op == "StridedSlice" || op.op == "Slice") return PermuteSlice(inputs);
    if (op.op == "_Resize")
      return op.Get<std::vector<int64_t>>("axes").empty() && PermuteData(inputs[0]);
    return op.op == "Shape" && PermuteData(inputs[0]);
  }

  // Looks for a group norm or a shuffle, between a reshape of an image and this reshape back.
  void VisitReshape(int id) {
    const TensorId middle = body_[id].inputs[0];
    TensorId shape = body_[id].inputs[1];
    // ONNX has a size of 0 stand for the input's. The new op does that itself, as `middle` will go.
    const Operation& rule = body_[shape.node];
    const bool copies_zeros = rule.op == "_SizesForZeros" &&
                              body_[rule.inputs[0].node].op == "Shape" &&
                              body_[rule.inputs[0].node].inputs[0] == middle;
    if (copies_zeros) shape = rule.inputs[1];
    const int64_t rank = LengthOf(shape);
    const Operation& work = body_[middle.node];
    if ((rank != 4 && rank != 5) || !work.is_free()) return;
    const std::optional<LayerNormParts> norm = FindLayerNorm(body_, middle);
    if (norm ? Indices(norm->axes) != Shape{2} : work.op != "Transpose" || !Indices(work.inputs[1]))
      return;
    const Operation& first = body_[(norm ? norm->x : work.inputs[0]).node];
    if (!first.is_free() || first.op != "Reshape" || RankIfPermuted(first.inputs[0]) == 0) return;
    std::vector<TensorId> inputs = {body_[first.inputs[0].node].inputs[0], first.inputs[1], shape};
    std::map<std::string, AttrValue> attrs = {{"copies_zeros", copies_zeros}};
    if (norm) {
      inputs.insert(inputs.end(), {norm->scale, norm->offset});
      attrs["epsilon"] = norm->epsilon;
    } else {
      if (std::ranges::any_of(Indices(work.inputs[1]).value_or(Shape()),
                              [](int64_t axis) { return axis < 0; }))
        return;
      inputs.push_back(work.inputs[1]);
    }
    const TensorId last =
        AddOp(middle.node, norm ? "_ChannelsLastGroupNorm" : "_ChannelsLastShuffle",
              std::move(inputs), DTypeOf(middle), attrs);
    body_.ReplaceOp(id, *registry_.FindOp("Transpose"), {last, Order(ToChannelsFirst(rank))});
  }

  // A mean of all of an image's pixels is the same in either layout.
  bool AveragesPixels(Operation& op) {
    const int64_t rank = op.inputs.empty() ? 0 : RankIfPermuted(op.inputs[0]);
    if (rank == 0) return false;
    const TensorId image = body_[op.inputs[0].node].inputs[0];
    if (op.op != "Mean" || op.Get<bool>("keep_dims")) return false;
    Shape axes = Indices(op.inputs[1]).value_or(Shape());
    Shape pixel_axes(rank - 2);
    std::iota(pixel_axes.begin(), pixel_axes.end(), 1);
    for (int64_t& axis : axes) axis += axis < 0 ? rank - 1 : -1;
    if (!std::ranges::is_permutation(axes, pixel_axes)) return false;
    op.inputs = {image, Constant(pixel_axes, *body_.ConstantAt(op.inputs[1]))};
    return true;
  }

  void Visit(int id) {
    Operation& op = body_[id];
    at_ = id;
    if (has_own_ops_ && op.op == "Reshape") return VisitReshape(id);
    if (AveragesPixels(op)) return;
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
  const bool has_own_ops_;  // Those of channels_last_ops.cc may be used.
  const int count_;
  std::vector<int> order_;
  int at_ = 0;  // This is the op at hand, and the next is its permutation.
  Shape permutation_;
};

}  // namespace

void CancelTransposes(Body& body, const PassContext& context) {
  if (context.IsOn(Pass::kLayout)) TransposeSinker(body, context).Run();
}

}  // namespace graphtap
