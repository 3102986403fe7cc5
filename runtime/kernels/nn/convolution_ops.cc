// Convolutions in two and three dimensions, and their gradients. TensorFlow does one dimension as
// two, and a transposed convolution as a gradient.

#include <absl/strings/strip.h>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/matrix/product.h"
#include "runtime/kernels/nn/convolution.h"
#include "runtime/kernels/nn/window_attrs.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

struct Form {
  int rank = 2;
  bool is_depthwise = false;
  Unknown unknown = Unknown::kOutput;
};

class ConvolutionKernel final : public Kernel {
 public:
  ConvolutionKernel(Form form, const WindowAttrs& attrs, DType dtype, PostOps post_ops,
                    bool filter_is_constant)
      : form_(form),
        attrs_(attrs),
        dtype_(dtype),
        post_ops_(std::move(post_ops)),
        convolution_(form.unknown, filter_is_constant) {}

  absl::Status Compute(KernelContext& context) const override {
    ConvolutionTensors tensors;
    ASSIGN_OR_RETURN(tensors.filter, form_.unknown == Unknown::kFilter
                                         ? Blank(context.input(1), false)
                                         : CastTo(context.input(1), dtype_));
    ASSIGN_OR_RETURN(tensors.input, form_.unknown == Unknown::kInput ? BlankInput(context)
                                                                     : Image(context.input(0)));
    ASSIGN_OR_RETURN(const Window window, Slide(tensors.input, tensors.filter));
    return form_.unknown == Unknown::kOutput ? Forward(window, tensors, context)
                                             : Backward(window, tensors, context);
  }

 private:
  absl::StatusOr<Tensor> Image(const Tensor& tensor) const {
    ASSIGN_OR_RETURN(const Tensor image, attrs_.ToChannelsLast(tensor));
    return CastTo(image, dtype_);
  }

  absl::StatusOr<Tensor> Blank(const Tensor& sizes, bool is_image) const {
    RETURN_IF_ERROR(CheckRank(sizes, 1, "the sizes"));
    ASSIGN_OR_RETURN(Shape shape, ReadIndices(sizes));
    if (is_image) {
      ASSIGN_OR_RETURN(shape, Within("input_sizes", attrs_.ToChannelsLast(shape)));
    }
    return Tensor::Allocate(dtype_, shape);
  }

  // Allocates the input's gradient. If only two sizes are given, they are the height and the width.
  absl::StatusOr<Tensor> BlankInput(const KernelContext& context) const {
    if (form_.rank != 2 || context.input(0).size() != 2 || context.input(1).rank() != 4 ||
        context.input(2).rank() != 4) {
      return Blank(context.input(0), true);
    }
    ASSIGN_OR_RETURN(const Shape sizes, ReadIndices(context.input(0)));
    return Tensor::Allocate(dtype_,
                            {context.input(2).dim(0), sizes[0], sizes[1], context.input(1).dim(2)});
  }

  absl::StatusOr<Window> Slide(const Tensor& input, const Tensor& filter) const {
    RETURN_IF_ERROR(CheckRank(filter, form_.rank + 2, "filter"));
    if (filter.size() == 0 && form_.unknown == Unknown::kOutput && !form_.is_depthwise) {
      return InvalidArgument(
          "filter must not have zero elements (i.e. all dimensions must be non-zero)");
    }
    return attrs_.SlideFilter(input.shape(), filter, form_.is_depthwise);
  }

  absl::Status Forward(const Window& window, ConvolutionTensors& tensors,
                       KernelContext& context) const {
    ASSIGN_OR_RETURN(PostOps::Result result, post_ops_.Begin(context, dtype_, OutputShape(window)));
    tensors.output = std::move(result.tensor);
    RETURN_IF_ERROR(convolution_.Run(window, tensors, result.epilogue, context.step().threads()));
    ASSIGN_OR_RETURN(result.tensor, attrs_.FromChannelsLast(tensors.output));
    return post_ops_.Finish(context, std::move(result));
  }

  absl::Status Backward(const Window& window, ConvolutionTensors& tensors,
                        KernelContext& context) const {
    ASSIGN_OR_RETURN(tensors.output, Image(context.input(2)));
    if (tensors.output.shape() != OutputShape(window)) {
      return InvalidArgument("Size of out_backprop doesn't match computed: actual = ",
                             ShapeText(tensors.output.shape()),
                             ", computed = ", ShapeText(OutputShape(window)));
    }
    RETURN_IF_ERROR(convolution_.Run(window, tensors, {}, context.step().threads()));
    ASSIGN_OR_RETURN(const Tensor result, form_.unknown == Unknown::kInput
                                              ? attrs_.FromChannelsLast(tensors.input)
                                              : tensors.filter);
    return context.SetOutput(0, CastTo(result, context.node().outputs[0].dtype));
  }

  const Form form_;
  const WindowAttrs attrs_;
  const DType dtype_;
  const PostOps post_ops_;
  const Convolution convolution_;
};

KernelOr CreateConvolution(Form form, const KernelSetup& setup) {
  const Node& node = setup.node;
  if (!IsOneOf(kRealTypes, node.outputs[0].dtype)) return NoKernelFor(node.outputs[0].dtype);
  ASSIGN_OR_RETURN(const DType dtype, ProductDType(node.outputs[0].dtype));
  ASSIGN_OR_RETURN(const WindowAttrs attrs,
                   WindowAttrs::Create(node, form.rank, node.Get<std::vector<int64_t>>("strides")));
  ASSIGN_OR_RETURN(PostOps post_ops, PostOps::Create(node));
  if (node.op_def->attrs.contains("fused_ops") && attrs.channels_first()) {
    return absl::UnimplementedError("a fused convolution must have its channels last");
  }
  return std::make_unique<ConvolutionKernel>(
      form, attrs, dtype, std::move(post_ops),
      form.unknown != Unknown::kFilter && setup.constants[1].has_value());
}

}  // namespace

void RegisterConvolutionOps(Registry& registry) {
  using enum Unknown;
  const auto add = [&](const char* name, Form form, const char* inputs,
                       absl::string_view more = "") {
    const char* const attrs =
        form.rank == 3 ? "data_format='NDHWC', dilations=[1,1,1,1,1]"
                       : "data_format='NHWC', dilations=[1,1,1,1], explicit_paddings: ints?";
    OpDef op = PureOp(
        absl::StrCat(name, "(", inputs, ") -> (output: T); strides: ints, padding: string, ", attrs,
                     form.rank == 2 && !form.is_depthwise ? ", use_cudnn_on_gpu=true" : "", more));
    if (form.unknown == kOutput)
      op.FusesInto(absl::StrCat("_Fused", absl::StripPrefix(name, "_Fused")));
    registry.Add(op, [form](const KernelSetup& setup) { return CreateConvolution(form, setup); });
  };
  constexpr const char* kForward = "input: T, filter: T";
  constexpr const char* kForInput = "input_sizes: int32, filter: T, out_backprop: T";
  constexpr const char* kForFilter = "input: T, filter_sizes: int32, out_backprop: T";
  constexpr const char* kFused = "input: T, filter: T, args: TArgs...";
  add("Conv2D", {2}, kForward);
  add("Conv2DBackpropInput", {2, false, kInput}, kForInput);
  add("Conv2DBackpropFilter", {2, false, kFilter}, kForFilter);
  add("_FusedConv2D", {2}, kFused,
      absl::StrCat(kPostOpAttrs, ", num_host_args=0, filter_format='HWIO'"));
  add("DepthwiseConv2dNative", {2, true}, kForward);
  add("DepthwiseConv2dNativeBackpropInput", {2, true, kInput}, kForInput);
  add("DepthwiseConv2dNativeBackpropFilter", {2, true, kFilter}, kForFilter);
  add("_FusedDepthwiseConv2dNative", {2, true}, kFused, kPostOpAttrs);
  add("Conv3D", {3}, kForward);
  add("Conv3DBackpropInputV2", {3, false, kInput},
      "input_sizes: Tshape, filter: T, out_backprop: T", ", Tshape=int32");
  add("Conv3DBackpropFilterV2", {3, false, kFilter}, kForFilter);
  add("_FusedConv3D", {3}, kFused, kPostOpAttrs);
}

}  // namespace graphtap
