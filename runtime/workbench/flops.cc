#include <absl/strings/str_split.h>

#include "graphtap/runtime/inspect.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

using Shapes = std::span<const Shape>;

double Count(const Shape& shape) { return static_cast<double>(Product(shape)); }

FlopCounter ForEachOutput(double flops) {
  return [flops](const Node&, Shapes, Shapes outputs) { return flops * Count(outputs[0]); };
}

FlopCounter ForEachInput(double flops) {
  return [flops](const Node&, Shapes inputs, Shapes) { return flops * Count(inputs[0]); };
}

double OfPostOps(const Node& node, Shapes outputs) {
  if (!node.op_def->attrs.contains("fused_ops")) return 0;
  return Count(outputs[0]) *
         static_cast<double>(node.Get<std::vector<std::string>>("fused_ops").size());
}

double OfProduct(const Node& node, Shapes inputs, Shapes outputs) {
  const bool is_turned =
      node.Get<bool>(node.op_def->attrs.contains("adj_x") ? "adj_x" : "transpose_a");
  const int64_t depth = *(inputs[0].end() - (is_turned ? 2 : 1));
  return 2 * Count(outputs[0]) * static_cast<double>(depth) + OfPostOps(node, outputs);
}

// Each element of the image that the filter makes takes the weights of one channel.
FlopCounter OfConvolution(bool is_depthwise, bool is_transposed) {
  return [=](const Node& node, Shapes inputs, Shapes outputs) {
    const Shape& filter = inputs[1];
    const int64_t weights = Product(filter, 0, filter.size() - (is_depthwise ? 2 : 1));
    return 2 * Count(is_transposed ? inputs[2] : outputs[0]) * static_cast<double>(weights) +
           OfPostOps(node, outputs);
  };
}

double OfPooling(const Node& node, Shapes /*inputs*/, Shapes outputs) {
  double flops = Count(outputs[0]);
  for (const int64_t size :
       node.Get<std::vector<int64_t>>(node.op == "_Pool" ? "kernel_shape" : "ksize"))
    flops *= static_cast<double>(size);
  return flops;
}

// An Einsum has a multiply-add for each value of all the letters together. What "..." stands for is
// in the result.
double OfEinsum(const Node& node, Shapes inputs, Shapes outputs) {
  const std::pair<std::string, std::string> sides =
      absl::StrSplit(node.Get<std::string>("equation"), "->");
  const std::vector<std::string> terms = absl::StrSplit(sides.first, ',');
  std::map<char, int64_t> summed;
  for (size_t i = 0; i < terms.size(); ++i) {
    const size_t dots = terms[i].find('.');
    for (size_t at = 0; at < terms[i].size(); ++at) {
      const char letter = terms[i][at];
      if (letter == '.' || letter == ' ' || sides.second.find(letter) != std::string::npos)
        continue;
      const size_t axis = at < dots ? at : inputs[i].size() - (terms[i].size() - at);
      if (axis < inputs[i].size()) summed[letter] = inputs[i][axis];
    }
  }
  double flops = static_cast<double>(terms.size()) * Count(outputs[0]);
  for (const auto& [letter, size] : summed) flops *= static_cast<double>(size);
  return flops;
}

}  // namespace

const std::map<std::string, FlopCounter, std::less<>>& BuiltInFlopCounters() {
  static const auto kCounters = [] {
    std::map<std::string, FlopCounter, std::less<>> counters;
    const auto add = [&](absl::string_view ops, const FlopCounter& counter) {
      for (const absl::string_view op : absl::StrSplit(ops, ' ')) counters.emplace(op, counter);
    };
    add("_AxesFrom _AxesOrAll _FlatSizes _RepeatPad _SizesAlong _SizesForZeros _SliceBounds "
        "_SwapWithLast BroadcastArgs BroadcastTo Cast ConcatV2 Const EmptyTensorList ExpandDims "
        "Fill GatherNd GatherV2 Identity IdentityN MirrorPad NoOp Pack Pad PadV2 Placeholder "
        "PlaceholderWithDefault Range Rank ReadVariableOp Reshape ResourceGather ReverseV2 Shape "
        "Size Slice Split SplitV Squeeze StopGradient StridedSlice TensorListFromTensor "
        "TensorListGetItem TensorListPushBack TensorListReserve TensorListSetItem TensorListStack "
        "Tile Transpose Unpack VarHandleOp VariableV2 ZerosLike",
        [](const Node&, Shapes, Shapes) { return 0.0; });
    add("Abs Add AddV2 BiasAdd Cos Dequantize Div Elu Equal Erf Erfc Exp Greater GreaterEqual "
        "LeakyRelu Less LessEqual Log Log1p LogicalAnd Maximum Minimum Mul Neg NotEqual Pow "
        "RealDiv Reciprocal Relu Select SelectV2 Sigmoid Sin Softplus Sqrt Square Sub Tanh",
        ForEachOutput(1));
    add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 Relu6 Rsqrt SquaredDifference",
        ForEachOutput(2));
    add("LogSoftmax Softmax", ForEachOutput(5));
    add("ArgMax ArgMin Cumsum Max Mean Min Prod Sum", ForEachInput(1));
    add("BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul _FusedMatMul", OfProduct);
    add("Conv2D Conv3D _FusedConv2D", OfConvolution(false, false));
    add("Conv2DBackpropInput Conv3DBackpropInputV2", OfConvolution(false, true));
    add("DepthwiseConv2dNative", OfConvolution(true, false));
    add("AvgPool AvgPool3D MaxPool MaxPool3D _Pool", OfPooling);
    add("_IntegerMatMul", [](const Node&, Shapes inputs, Shapes outputs) {
      return 2 * static_cast<double>(inputs[0].back()) * Count(outputs[0]);
    });
    add("_DynamicQuantize", ForEachInput(4));
    add("_FromStart _GridPoints _KeyMask _WindowPlaces _WriteAt", ForEachOutput(0));
    add("Einsum", OfEinsum);
    add("AddN", [](const Node&, Shapes inputs, Shapes outputs) {
      return static_cast<double>(inputs.size() - 1) * Count(outputs[0]);
    });
    return counters;
  }();
  return kCounters;
}

}  // namespace graphtap
