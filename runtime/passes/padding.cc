// Lets a convolution or a pooling do the zero padding that a Pad op before it would copy its input
// for.

#include "runtime/cpu/statistics.h"
#include "runtime/graph/hints.h"
#include "runtime/kernels/indices.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"

namespace graphtap {
namespace {

// Returns the height and width of the window, if the op could do that padding.
std::optional<std::pair<int64_t, int64_t>> WindowOf(const Body& body, const Operation& op,
                                                    const Operation& pad, Device device) {
  if (op.op == "MaxPool") {
    // A MaxPool ignores its padding, which is the same as padding with zeros if no value is
    // negative.
    const absl::string_view source = body[pad.inputs[0].node].op;
    const auto sizes = op.Get<std::vector<int64_t>>("ksize");
    if ((source != "Relu" && source != "Relu6") || sizes.size() != 4 || !HasChannelsLast(op) ||
        !IsWorthFusing(op.outputs[0].dtype, device))
      return std::nullopt;
    // A window over the depth has no padding.
    return sizes[3] == 1 ? std::optional(std::pair(sizes[1], sizes[2])) : std::nullopt;
  }
  const Tensor* const filter =
      FusedFormOf(op, device).empty() ? nullptr : body.ConstantAt(op.inputs[1]);
  // A convolution leaves its padding out too, where an infinite weight would make NaN of a zero.
  if (filter == nullptr || filter->rank() != 4 || !IsAllFinite(*filter, 1)) return std::nullopt;
  return std::pair(filter->dim(0), filter->dim(1));
}

}  // namespace

void FusePadding(Body& body, const PassContext& context) {
  if (!context.IsOn(Pass::kPadding)) return;
  for (int id = 0; id < body.size(); ++id) {
    const Operation& op = body[id];
    if (!op.is_free() || !op.op_def->attrs.contains("explicit_paddings")) continue;
    const Operation& pad = body[op.inputs[0].node];
    if (pad.op != "Pad" || !pad.is_free() || op.Get<std::string>("padding") != "VALID") continue;
    const Tensor* const amounts = body.ConstantAt(pad.inputs[1]);
    const auto window = WindowOf(body, op, pad, context.options.device);
    if (amounts == nullptr || amounts->shape() != Shape{4, 2} || !window) continue;
    const Shape pads = ReadIndices(*amounts).value_or(Shape(8, -1));
    // The fast kernels want each window to reach the input.
    const Shape limits = {1, window->first, window->second, 1};
    bool fits = true;
    for (size_t i = 0; i < pads.size(); ++i) fits &= pads[i] >= 0 && pads[i] < limits[i / 2];
    if (!fits) continue;
    std::vector<TensorId> inputs = op.inputs;
    inputs[0] = pad.inputs[0];
    std::map<std::string, AttrValue> attrs = {
        {"padding", std::string("EXPLICIT")},
        {"explicit_paddings", std::vector(pads.begin(), pads.end())}};
    if (op.op == "MaxPool")
      attrs[HasHint(op, kKeepsNanHint) ? kKeepsNanHint : kPadsWithZerosHint] = true;
    body.ReplaceOp(id, *op.op_def, std::move(inputs), attrs, &op);
  }
}

}  // namespace graphtap
