#include "runtime/kernels/nn/int8_layer.h"

#include <atomic>

#include "runtime/cpu/gemm.h"
#include "runtime/cpu/instruction_sets.h"
#include "runtime/cpu/integers/integer_convolution.h"
#include "runtime/cpu/integers/integer_gemm.h"
#include "runtime/cpu/integers/quantize.h"
#include "runtime/cpu/onednn_convolution.h"
#include "runtime/cpu/scan.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/kernels/nn/convolution.h"
#include "runtime/kernels/nn/window_attrs.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

std::vector<float> ScalesOf(const Int8Layer& layer, float output_step) {
  std::vector<float> scales = layer.steps;
  for (float& scale : scales) scale *= layer.input.step / output_step;
  return scales;
}

// Returns the floats as bytes. If there is a NaN, it returns the floats that those bytes would
// stand for, with that NaN among them.
absl::StatusOr<Tensor> Quantized(const Tensor& floats, Int8Scale scale, int threads) {
  const bool is_signed = scale.dtype == DType::kInt8;
  const float* const from = floats.values<float>().data();
  ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(scale.dtype, floats.shape()));
  char* const to = bytes.mutable_data();
  std::atomic<bool> has_nan = false;
  ThreadGroup(threads, floats.size() / 2)
      .ParallelFor(floats.size(), [&](int64_t begin, int64_t end) {
        if (!QuantizeFloats(from + begin, scale.step, is_signed, to + begin, end - begin))
          has_nan = true;
      });
  if (!has_nan) return bytes;
  ASSIGN_OR_RETURN(Tensor rounded, CastTo(bytes, DType::kFloat));
  const std::span<float> values = rounded.mutable_values<float>();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::isnan(from[i]) ? from[i] : values[i] * scale.step;
  return rounded;
}

class Int8Kernel final : public Kernel {
 public:
  Int8Kernel(const Int8Layer& layer, const WindowAttrs& attrs, PostOps post_ops,
             std::optional<IntegerConvolution> without_vnni)
      : layer_(layer),
        attrs_(attrs),
        post_ops_(std::move(post_ops)),
        convolution_({layer.input.dtype, layer.output.dtype, ScalesOf(layer, layer.output.step)}),
        without_vnni_(std::move(without_vnni)),
        steps_of_sums_(ScalesOf(layer, 1)) {}

  absl::Status Compute(KernelContext& context) const override {
    const Tensor& input = context.input(0);
    Shape shape = input.shape();
    ASSIGN_OR_RETURN(const Window window, Slide(shape));
    ASSIGN_OR_RETURN(PostOps::Result result, post_ops_.Begin(context, DType::kFloat, shape));
    if (result.tensor.size() > 0 && input.size() == 0)
      return InvalidArgument("the input is empty, and the result is not");
    ASSIGN_OR_RETURN(const Tensor bias, BiasInLevels(result.epilogue));
    const float* const residual = result.epilogue.residual;
    if (input.dtype() == DType::kFloat || (without_vnni_ && window.groups > 1) ||
        !AreFloatsFinite(bias.values<float>().data(), bias.size()) ||
        (residual != nullptr && !AreFloatsFinite(residual, result.tensor.size()))) {
      return ComputeInFloats(window, std::move(result), context);
    }
    if (layer_.output.dtype != DType::kFloat) {
      ASSIGN_OR_RETURN(result.tensor, Tensor::Allocate(layer_.output.dtype, shape));
    }
    if (result.tensor.size() == 0) return post_ops_.Finish(context, std::move(result));
    const ThreadGroup workers(context.step().threads(),
                              ProductWork(window.output_pixels(), layer_.weights.size(), 1) / 4);
    if (without_vnni_) {
      RETURN_IF_ERROR(ConvolveWithoutVnni(window, input, result, workers));
    } else {
      if (bias.size() > 0) result.epilogue.bias = bias.values<float>().data();
      RETURN_IF_ERROR(convolution_.Run(
          window, input.data(), [&] { return layer_.weights; }, result.tensor.data(),
          result.epilogue, workers));
    }
    return post_ops_.Finish(context, std::move(result));
  }

 private:
  absl::Status ConvolveWithoutVnni(const Window& window, const Tensor& input,
                                   PostOps::Result& result, const ThreadGroup& workers) const {
    const int64_t columns = window.output_channels;
    const bool rounds = layer_.output.dtype != DType::kFloat;
    const auto finish = [&](int64_t first_pixel, int64_t count, int32_t* sums) {
      const int64_t at = first_pixel * columns;
      float* const floats = rounds ? reinterpret_cast<float*>(sums)
                                   : result.tensor.mutable_values<float>().data() + at;
      ScaleSums(sums, count, columns, steps_of_sums_.data(), 1, result.epilogue.From(at), floats);
      if (!rounds) return;
      // Finite sums and a finite bias make no NaN.
      std::ignore = QuantizeFloats(floats, layer_.output.step, layer_.output.dtype == DType::kInt8,
                                   result.tensor.mutable_data() + at, count * columns);
    };
    return without_vnni_->Run(window, input, finish, workers);
  }

  // oneDNN adds the bias before it scales. Returns an empty value if it is given none to add.
  absl::StatusOr<Tensor> BiasInLevels(const Epilogue& epilogue) const {
    const bool has_bias = epilogue.bias != nullptr && epilogue.scale == nullptr;
    ASSIGN_OR_RETURN(Tensor bias,
                     Tensor::Allocate(DType::kFloat, {has_bias ? std::ssize(layer_.steps) : 0}));
    float* const scaled = bias.mutable_values<float>().data();
    CombineFloats(FloatOp::kDivide, epilogue.bias, 1, layer_.steps.data(), 1, scaled, bias.size());
    CombineFloats(FloatOp::kDivide, scaled, 1, &layer_.input.step, 0, scaled, bias.size());
    return bias;
  }

  // The float weights are made anew each time, so that they take no memory in the usual steps.
  absl::Status ComputeInFloats(const Window& window, PostOps::Result result,
                               KernelContext& context) const {
    ConvolutionTensors tensors{.output = result.tensor};
    ASSIGN_OR_RETURN(tensors.input, CastTo(context.input(0), DType::kFloat));
    if (context.input(0).dtype() != DType::kFloat) {
      ASSIGN_OR_RETURN(tensors.input, (Formula(tensors.input) * layer_.input.step).value());
    }
    ASSIGN_OR_RETURN(tensors.filter, CastTo(layer_.weights, DType::kFloat));
    const std::span<float> weights = tensors.filter.mutable_values<float>();
    for (size_t at = 0; at < weights.size(); at += layer_.steps.size()) {
      CombineFloats(FloatOp::kMultiply, &weights[at], 1, layer_.steps.data(), 1, &weights[at],
                    std::ssize(layer_.steps));
    }
    const int threads = context.step().threads();
    RETURN_IF_ERROR(in_floats_.Run(window, tensors, result.epilogue, threads));
    if (layer_.output.dtype == DType::kFloat) return post_ops_.Finish(context, std::move(result));
    return context.SetOutput(0, Quantized(result.tensor, layer_.output, threads));
  }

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
    window.axes[2].input = Product(shape, 0, shape.size() - 1);
    window.axes[2].output = window.axes[2].input;
    shape.back() = window.output_channels;
    return window;
  }

  const Int8Layer layer_;
  const WindowAttrs attrs_;
  const PostOps post_ops_;
  const OneDnnConvolution convolution_;
  const std::optional<IntegerConvolution> without_vnni_;
  const std::vector<float> steps_of_sums_;
  const Convolution in_floats_{Unknown::kOutput, /*filter_is_constant=*/false};
};

}  // namespace

KernelOr CreateInt8Layer(const Int8Layer& layer, const KernelSetup& setup) {
  Node node = setup.node;
  node.outputs[0].dtype = DType::kFloat;
  WindowAttrs attrs;
  if (layer.is_convolution) {
    ASSIGN_OR_RETURN(attrs,
                     WindowAttrs::Create(node, 2, node.Get<std::vector<int64_t>>("strides")));
  }
  ASSIGN_OR_RETURN(PostOps post_ops, PostOps::Create(node));
  std::optional<IntegerConvolution> without_vnni;
  if (!HasExactInt8Products()) {
    ASSIGN_OR_RETURN(without_vnni, IntegerConvolution::Create(layer.weights));
  }
  return std::make_unique<Int8Kernel>(layer, attrs, std::move(post_ops), std::move(without_vnni));
}

KernelOr CreateQuantizer(Int8Scale scale) {
  return MakeKernel([scale](KernelContext& context) {
    return context.SetOutput(0, Quantized(context.input(0), scale, context.step().threads()));
  });
}

}  // namespace graphtap
