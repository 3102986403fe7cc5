// Puts one op in place of a product, a softmax and another product, with the scale and the mask
// between them and the transposes around them. Any other product takes in a transpose of its right
// side.

#include "runtime/kernels/indices.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/pattern.h"
#include "runtime/tensor/axis_order.h"

namespace graphtap {
namespace {

using AxisOrder = std::vector<int64_t>;

// Returns a transpose's order, or nothing if the op is something else.
AxisOrder OrderOf(const Body& body, const Operation& op) {
  const Tensor* const given =
      op.is_free() && op.op == "Transpose" ? body.ConstantAt(op.inputs[1]) : nullptr;
  const Shape order =
      given == nullptr || given->rank() != 1 ? Shape() : ReadIndices(*given).value_or(Shape());
  return IsAxisOrder(order, order.size()) ? AxisOrder(order.begin(), order.end()) : AxisOrder();
}

bool IsFloatProduct(const Operation& op) {
  return op.is_free() && op.op == "BatchMatMulV2" && op.outputs[0].dtype == DType::kFloat &&
         !op.Get<bool>("adj_x");
}

// Walks up from the last product. What it passes must have no other reader, such as a tap.
class AttentionFinder {
 public:
  explicit AttentionFinder(Body& body) : body_(body) {}

  void TryAt(int id, const OpDef& attention) {
    const Operation& last = body_[id];
    if (!IsFloatProduct(last) || last.Get<bool>("adj_y")) return;
    at_ = id;
    const bool zeroes_nans = StepOverZeroingOfNans();
    if (!zeroes_nans && !StepUpTo(0, "Softmax")) return;
    std::optional<TensorId> mask;
    std::map<std::string, AttrValue> attrs = {{"zeroes_nans", zeroes_nans}};
    if (StepUpTo(0, "AddV2")) {
      const size_t side = LeadsToProduct(body_[at_].inputs[0]) ? 0 : 1;
      mask = body_[at_].inputs[1 - side];
      attrs["mask_node"] = std::string(body_[at_].shown_name());
      if (!StepUpToProduct(side)) return;
    } else if (!StepUpToProduct(0)) {
      return;
    }
    const Operation& first = body_[at_];
    attrs["adj_y"] = first.Get<bool>("adj_y");
    attrs["product_node"] = std::string(first.shown_name());
    const auto unscaled = [&](TensorId input, const char* attr) {
      const auto [source, factor] = AsScaling(input).value_or(std::pair(input, 1.0F));
      attrs[attr] = factor;
      return source;
    };
    const auto source = [&](TensorId input, const char* attr) {
      const AxisOrder order = OrderOf(body_, body_[input.node]);
      attrs[attr] = order;
      return order.empty() ? input : body_[input.node].inputs[0];
    };
    std::vector<TensorId> inputs = {source(unscaled(first.inputs[0], "query_scale"), "query_order"),
                                    source(unscaled(first.inputs[1], "key_scale"), "key_order"),
                                    source(last.inputs[1], "value_order"),
                                    mask ? *mask : body_.AddConstant(Tensor::Scalar(0.0F))};
    attrs["scale"] = scale_;
    const int reader = last.readers.empty() ? Body::kResult : last.readers[0];
    const AxisOrder order = reader != Body::kResult && IsReadOnlyBy(last, reader)
                                ? OrderOf(body_, body_[reader])
                                : AxisOrder();
    attrs["output_order"] = order;
    body_.ReplaceOp(order.empty() ? id : reader, attention, std::move(inputs), attrs);
  }

 private:
  bool StepUpTo(size_t input, absl::string_view op) {
    const int source = body_[at_].inputs[input].node;
    if (body_[source].op != op || !IsReadOnlyBy(body_[source], at_)) return false;
    at_ = source;
    return true;
  }

  // PyTorch has a query that may attend to nothing give zeros.
  bool StepOverZeroingOfNans() {
    static const Pattern kZeroed("SelectV2",
                                 {Pattern("IsNan", {Pattern::Any(0)}), 0.0F, Pattern::Any(0)});
    const TensorId select = body_[at_].inputs[0];
    Pattern::Captures found;
    if (!kZeroed.Matches(body_, select, found) || !IsReadOnlyBy(body_[select.node], at_))
      return false;
    const int source = body_[select.node].inputs[2].node;
    const Operation& softmax = body_[source];
    if (softmax.op != "Softmax" || !softmax.is_free() || softmax.readers.size() != 2) return false;
    at_ = source;
    return true;
  }

  // Returns the other operand if the op multiplies or divides by a number, and that factor.
  std::optional<std::pair<TensorId, float>> AsScaling(TensorId id) const {
    const Operation& op = body_[id.node];
    if (!op.is_free() || (op.op != "Mul" && op.op != "RealDiv")) return std::nullopt;
    for (const size_t side : {1, 0}) {
      const float number = NumberAt(body_, op.inputs[side]).value_or(0);
      if (std::isnormal(number) && std::isnormal(1 / number) && (side == 1 || op.op == "Mul"))
        return std::pair(op.inputs[1 - side], op.op == "Mul" ? number : 1 / number);
    }
    return std::nullopt;
  }

  bool LeadsToProduct(TensorId id) const {
    const auto scaling = AsScaling(id);
    return IsFloatProduct(body_[(scaling ? scaling->first : id).node]);
  }

  bool StepUpToProduct(size_t input) {
    const TensorId scores = body_[at_].inputs[input];
    if (!LeadsToProduct(scores) || !IsReadOnlyBy(body_[scores.node], at_)) return false;
    const auto [product, factor] = AsScaling(scores).value_or(std::pair(scores, 1.0F));
    at_ = product.node;
    scale_ = factor;
    return IsFloatProduct(body_[at_]) &&
           (at_ == scores.node || IsReadOnlyBy(body_[at_], scores.node));
  }

  Body& body_;
  int at_ = 0;
  float scale_ = 1;
};

// A product copies its right side anyway, into the order that it reads.
void TakeInTranspose(Body& body, int id) {
  const Operation& product = body[id];
  if (!IsFloatProduct(product)) return;
  const Operation& right = body[product.inputs[1].node];
  AxisOrder order = OrderOf(body, right);
  if (order.size() < 2) return;
  std::swap(order.back(), order.end()[-2]);
  if (!std::ranges::is_sorted(order)) return;
  body.ReplaceOp(id, *product.op_def, {product.inputs[0], right.inputs[0]},
                 {{"adj_y", !product.Get<bool>("adj_y")}}, &product);
}

}  // namespace

void FuseAttention(Body& body, const PassContext& context) {
  if (!context.IsOn(Pass::kAttention) || context.options.device != Device::kCpu ||
      context.is_for_file)
    return;
  for (int id = 0; id < body.size(); ++id)
    AttentionFinder(body).TryAt(id, *context.registry.FindOp("_Attention"));
  body.Sweep();
  for (int id = 0; id < body.size(); ++id) TakeInTranspose(body, id);
}

}  // namespace graphtap
