#include "runtime/kernels/nn/int8_layer.h"

#include "runtime/cpu/gemm.h"
#include "runtime/cpu/onednn_convolution.h"
#include "runtime/cpu/quantize.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/nn/window_attrs.h"
#include "runtime/kernels/tail.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

std::vector<float> ScalesOf(const Int8Layer& layer) {
  std::vector<float> scales = layer.steps;
  for (float& scale : scales) scale *= layer.input.step / layer.output.step;
  return scales;
}

class Int8Kernel final : public Kernel {
 public:
  Int8Kernel(const Int8Layer& layer, const WindowAttrs& attrs, Tail tail)
      : layer_(layer),
        attrs_(attrs),
        tail_(std::move(tail)),
        convolution_({layer.input.dtype, layer.output.dtype, ScalesOf(layer)}) {}

  absl::Status Compute(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    Shape shape = input.shape();
    ASSIGN_OR_RETURN(const Window window, Slide(shape));
    ASSIGN_OR_RETURN(Tail::Result result, tail_.Begin(context, DType::kFloat, shape));
    if (layer_.output.dtype != DType::kFloat) {
      ASSIGN_OR_RETURN(result.tensor, Tensor::Allocate(layer_.output.dtype, shape));
    }
    // oneDNN adds the bias before it scales.
    Tensor bias;
    if (result.epilogue.bias != nullptr) {
      ASSIGN_OR_RETURN(bias, Tensor::Allocate(DType::kFloat, {shape.back()}));
      float* const scaled = bias.mutable_values<float>().data();
      CombineFloats(FloatOp::kDivide, result.epilogue.bias, 1, layer_.steps.data(), 1, scaled,
                    bias.size());
      CombineFloats(FloatOp::kDivide, scaled, 1, &layer_.input.step, 0, scaled, bias.size());
      result.epilogue.bias = scaled;
    }
    if (result.tensor.size() > 0) {
      if (input.size() == 0) return InvalidArgument("the input is empty, and the result is not");
      const Team team(context.step().threads(),
                      ProductWork(window.output_pixels(), layer_.weights.size(), 1) / 4);
      RETURN_IF_ERROR(convolution_.Run(
          window, input.data(), [&] { return layer_.weights; }, result.tensor.data(),
          result.epilogue, team));
    }
    return tail_.Finish(context, std::move(result));
  }

 private:
  // Makes `shape` the result's. A matrix is an image of one row, with a pixel for each of its own.
  absl::StatusOr<Window> Slide(Shape& shape) const {
    if (layer_.is_convolution) {
      RETURN_IF_ERROR(Within("input", attrs_.ToChannelsLast(shape).status()));
      ASSIGN_OR_RETURN(const Window window, attrs_.SlideFilter(shape, layer_.weights, false));
      shape = OutputShape(window);
      return window;
    }
    if (shape.size() < 2 || shape.back() != layer_.weights.dim(0)) {
      return InvalidArgument("Matrix size-incompatible: In[0]: ", ShapeText(shape),
                             ", In[1]: ", ShapeText(layer_.weights.shape()));
    }
    Window window{.batch = 1, .channels = shape.back(), .output_channels = layer_.weights.dim(1)};
    window.axes[2].input = window.axes[2].output = Product(shape, 0, shape.size() - 1);
    shape.back() = window.output_channels;
    return window;
  }

  const Int8Layer layer_;
  const WindowAttrs attrs_;
  const Tail tail_;
  const OneDnnConvolution convolution_;
};

absl::Status QuantizeBytes(KernelContext& context, float step) {
  const Tensor& input = context.input(0);
  const DType dtype = context.node().outputs[0].dtype;
  if (dtype != DType::kInt8 && dtype != DType::kUint8) return NoKernelFor(dtype);
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, input.shape()));
  Team(context.step().threads(), input.size() / 2)
      .Share(input.size(), [&](int64_t begin, int64_t end) {
        QuantizeFloats(input.values<float>().data() + begin, step, dtype == DType::kInt8,
                       output->mutable_data() + begin, end - begin);
      });
  return absl::OkStatus();
}

}  // namespace

KernelOr CreateInt8Layer(const Int8Layer& layer, const KernelSetup& setup) {
  Node node = setup.node;
  node.outputs[0].dtype = DType::kFloat;
  WindowAttrs attrs;
  if (layer.is_convolution) {
    ASSIGN_OR_RETURN(attrs,
                     WindowAttrs::Create(node, 2, node.Get<std::vector<int64_t>>("strides")));
  }
  ASSIGN_OR_RETURN(Tail tail, Tail::Create(node));
  return std::make_unique<Int8Kernel>(layer, attrs, std::move(tail));
}

void RegisterInt8Ops(Registry& registry) {
  registry.Add(PureOp("_Quantize(input: float) -> (output: T); step: float"),
               WithAttrs(QuantizeBytes, "step"));
}

}  // namespace graphtap
