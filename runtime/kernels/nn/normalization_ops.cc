// Biases, and normalisation over a batch, a layer or neighbouring channels.

#include <absl/strings/substitute.h>

#include "base/status.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/kernels/nn/standardize.h"
#include "runtime/kernels/nn/window_attrs.h"
#include "runtime/plan/step.h"

namespace graphtap {
namespace {

// Says where the channels lie in a tensor of rank 2 or more.
struct Channels {
  Channels(const Tensor& tensor, bool are_first) : vector_shape(tensor.rank(), 1) {
    const int axis = are_first ? 1 : tensor.rank() - 1;
    count = tensor.dim(axis);
    vector_shape[axis] = count;
    for (int other = 0; other < tensor.rank(); ++other) {
      if (other != axis) other_axes.push_back(other);
    }
  }

  // Reshapes a vector so that it broadcasts against the tensor.
  absl::StatusOr<Tensor> Align(const Tensor& vector, absl::string_view name) const {
    if (vector.rank() == 1 && vector.size() == count) return vector.Reshaped(vector_shape);
    return InvalidArgument("Must provide as many ", name,
                           " as the input tensor has channels: ", ShapeText(vector.shape()),
                           " vs. ", count);
  }

  int64_t count;
  Shape vector_shape;
  Shape other_axes;
};

absl::StatusOr<Channels> FindChannels(const Tensor& tensor, bool are_first) {
  if (tensor.rank() < 2)
    return InvalidArgument("Input tensor must be at least 2D: ", ShapeText(tensor.shape()));
  return Channels(tensor, are_first);
}

KernelOr CreateBiasAdd(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const bool are_first,
                   setup.node.op == "BiasAddV1" ? false : HasChannelsFirst(setup.node));
  ASSIGN_OR_RETURN(const BinaryLoop add,
                   ChooseBinaryLoop<Add>(kNumberTypes, setup.node.input_dtypes[0]));
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    const Tensor& value = context.input(0);
    ASSIGN_OR_RETURN(const Channels channels, FindChannels(value, are_first));
    ASSIGN_OR_RETURN(const Tensor bias, channels.Align(context.input(1), "biases"));
    ASSIGN_OR_RETURN(Tensor* const out, context.ReuseInputOrAllocate(value.shape()));
    RunBinaryLoop(add, value, bias, *out, context.step().threads());
    return absl::OkStatus();
  });
}

KernelOr CreateBiasAddGrad(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const bool are_first, HasChannelsFirst(setup.node));
  return MakeKernel([=](KernelContext& context) {
    ASSIGN_OR_RETURN(const Channels channels, FindChannels(context.input(0), are_first));
    return Formula(context.input(0))
        .Sum(channels.other_axes)
        .Reshaped({channels.count})
        .Store(context, 0);
  });
}

class BatchNorm {
 public:
  BatchNorm(const Node& node, bool channels_first)
      : channels_first_(channels_first),
        is_training_(node.Get<bool>("is_training")),
        epsilon_(node.Get<float>("epsilon")),
        momentum_(node.Attr<float>("exponential_avg_factor").value_or(1)) {}

  absl::Status Forward(KernelContext& context) const {
    const Tensor& x = context.input(0);
    ASSIGN_OR_RETURN(const Channels channels, Find(x));
    ASSIGN_OR_RETURN(const Tensor scale, channels.Align(context.input(1), "scales"));
    ASSIGN_OR_RETURN(const Tensor offset, channels.Align(context.input(2), "offsets"));
    Formula old_mean = 0.0;
    Formula old_variance = 0.0;
    if (!is_training_ || momentum_ != 1) {
      ASSIGN_OR_RETURN(old_mean, channels.Align(context.input(3), "means"));
      ASSIGN_OR_RETURN(old_variance, channels.Align(context.input(4), "variances"));
    }
    const Formula mean = is_training_ ? Formula(x).Mean(channels.other_axes) : old_mean;
    const Formula centred = Formula(x) - mean;
    const Formula variance =
        is_training_ ? (centred * centred).Mean(channels.other_axes) : old_variance;
    RETURN_IF_ERROR((centred * ((variance + epsilon_).Rsqrt() * scale) + offset).Store(context, 0));

    // The running variance is the unbiased one.
    const double samples = static_cast<double>(x.size()) / static_cast<double>(channels.count);
    const std::array<Formula, 4> vectors = {
        is_training_ ? mean * momentum_ + old_mean * (1 - momentum_) : mean,
        is_training_ ? variance * (momentum_ * samples / std::max(samples - 1, 1.0)) +
                           old_variance * (1 - momentum_)
                     : variance,
        mean, variance};
    for (int i = 0; i < 4; ++i)
      RETURN_IF_ERROR(vectors[i].Reshaped({channels.count}).Store(context, i + 1));
    return context.node().outputs.size() > 5 ? Formula(0.0).Store(context, 5) : absl::OkStatus();
  }

  absl::Status Backward(KernelContext& context) const {
    const Formula gradient = context.input(0);
    const Tensor& x = context.input(1);
    if (x.shape() != context.input(0).shape())
      return IncompatibleShapes(context.input(0).shape(), x.shape());
    ASSIGN_OR_RETURN(const Channels channels, Find(x));
    ASSIGN_OR_RETURN(const Tensor scale, channels.Align(context.input(2), "scales"));
    ASSIGN_OR_RETURN(const Tensor mean, channels.Align(context.input(3), "means"));
    ASSIGN_OR_RETURN(const Tensor variance, channels.Align(context.input(4), "variances"));
    const Shape& axes = channels.other_axes;
    const Formula inverse = (Formula(variance) + epsilon_).Rsqrt();
    const Formula normal = (Formula(x) - mean) * inverse;
    const Formula weighted = gradient * normal;
    const Formula own =
        is_training_ ? gradient - gradient.Mean(axes) - normal * weighted.Mean(axes) : gradient;
    RETURN_IF_ERROR((own * (inverse * scale)).Store(context, 0));
    RETURN_IF_ERROR(weighted.Sum(axes).Reshaped({channels.count}).Store(context, 1));
    RETURN_IF_ERROR(gradient.Sum(axes).Reshaped({channels.count}).Store(context, 2));
    RETURN_IF_ERROR(context.AllocateOutput(3, {0}).status());
    return context.AllocateOutput(4, {0}).status();
  }

 private:
  absl::StatusOr<Channels> Find(const Tensor& x) const {
    if (x.rank() != 4 && x.rank() != 5)
      return InvalidArgument("input must be 4 or 5-dimensional", ShapeText(x.shape()));
    return Channels(x, channels_first_);
  }

  const bool channels_first_;
  const bool is_training_;
  const double epsilon_;
  const double momentum_;
};

template <absl::Status (BatchNorm::*kCompute)(KernelContext&) const>
KernelOr CreateBatchNorm(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const bool channels_first, HasChannelsFirst(setup.node));
  return MakeKernel([norm = BatchNorm(setup.node, channels_first)](KernelContext& context) {
    return (norm.*kCompute)(context);
  });
}

KernelOr CreateLayerNorm(const KernelSetup& setup) {
  return MakeKernel(
      [epsilon = setup.node.Get<float>("epsilon")](KernelContext& context) -> absl::Status {
        const Tensor& x = context.input(0);
        const Tensor& scale = context.input(2);
        const Tensor& offset = context.input(3);
        ASSIGN_OR_RETURN(const Shape axes, ReadIndices(context.input(1)));
        const auto is_row = [&](const Tensor& row) {
          return row.rank() > 0 && row.rank() <= x.rank() && row.size() == x.dim(-1) &&
                 row.dim(-1) == row.size();
        };
        const bool has_float_rows =
            x.dtype() == DType::kFloat && x.size() > 0 && is_row(scale) && is_row(offset);
        const Standardizer standardizer{scale, offset, epsilon};
        const bool is_over_pixels =
            (x.rank() == 4 && axes == Shape{1, 2}) || (x.rank() == 5 && axes == Shape{1, 2, 3});
        if (has_float_rows && is_over_pixels) return standardizer.InGroups(context);
        if (!has_float_rows || (axes != Shape{-1} && axes != Shape{x.rank() - 1}))
          return standardizer.Over(x, axes).Store(context, 0);
        ASSIGN_OR_RETURN(Tensor* const out, context.ReuseInputOrAllocate(x.shape()));
        const int64_t columns = x.dim(-1);
        ThreadGroup(context.step().threads(), x.size())
            .ParallelFor(x.size() / columns, [&](int64_t begin, int64_t end) {
              NormalizeFloats(x.values<float>().data() + begin * columns,
                              scale.values<float>().data(), offset.values<float>().data(), epsilon,
                              out->mutable_values<float>().data() + begin * columns, end - begin,
                              columns);
            });
        return absl::OkStatus();
      });
}

KernelOr CreateLrn(const KernelSetup& setup) {
  const auto radius = setup.node.Get<int64_t>("depth_radius");
  const auto bias = setup.node.Get<float>("bias");
  const auto alpha = setup.node.Get<float>("alpha");
  const auto beta = setup.node.Get<float>("beta");
  if (radius < 0) return InvalidArgument("depth_radius must not be negative");
  return MakeKernel([=](KernelContext& context) {
    RETURN_IF_ERROR(CheckRank(context.input(0), 4, "the input"));
    ASSIGN_OR_RETURN(const Tensor input, CastTo(context.input(0), DType::kFloat));
    ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(DType::kFloat, input.shape()));
    const std::span<const float> x = input.values<float>();
    for (int64_t i = 0; i < input.size(); ++i) {
      const int64_t channel = i % input.dim(3);
      float squares = 0;
      for (int64_t k = -std::min(radius, channel);
           k <= std::min(radius, input.dim(3) - 1 - channel); ++k)
        squares += x[i + k] * x[i + k];
      out.mutable_values<float>()[i] = x[i] * std::pow(bias + alpha * squares, -beta);
    }
    return Formula(out).Store(context, 0);
  });
}

}  // namespace

void RegisterNormalizationOps(Registry& registry) {
  registry.Add(PureOp("BiasAdd(value: T, bias: T) -> (output: T); data_format='NHWC'"),
               CreateBiasAdd);
  registry.Add(PureOp("BiasAddV1(value: T, bias: T) -> (output: T)"), CreateBiasAdd);
  registry.Add(PureOp("BiasAddGrad(out_backprop: T) -> (output: T); data_format='NHWC'"),
               CreateBiasAddGrad);
  registry.Add(
      PureOp("LRN(input: T) -> (output: T); depth_radius=5, bias=1.0, alpha=1.0, beta=0.5"),
      CreateLrn);
  registry.Add(
      PureOp("_LayerNorm(x: T, axes: Tidx, scale: T, offset: T) -> (y: T); epsilon: float"),
      CreateLayerNorm);

  // V2 lets the vectors have a dtype of their own, and V3 adds a tensor that only cuDNN uses.
  for (const absl::string_view version : {"", "V2", "V3"}) {
    const char* const u = version.empty() ? "T" : "U";
    const bool is_v3 = version == "V3";
    const char* const spare = is_v3 ? ", reserve_space_3: U" : "";
    constexpr const char* kAttrs = "; epsilon=0.0001, data_format='NHWC', is_training=true";
    registry.Add(PureOp(absl::Substitute("FusedBatchNorm$0(x: T, scale: $1, offset: $1, mean: $1, "
                                         "variance: $1) -> (y: T, batch_mean: $1, "
                                         "batch_variance: $1, reserve_space_1: $1, "
                                         "reserve_space_2: $1$2)$3, exponential_avg_factor=1.0",
                                         version, u, spare, kAttrs)),
                 CreateBatchNorm<&BatchNorm::Forward>);
    registry.Add(PureOp(absl::Substitute("FusedBatchNormGrad$0(y_backprop: T, x: T, scale: $6, "
                                         "reserve_space_1: $1, reserve_space_2: $1$2) -> "
                                         "(x_backprop: T, scale_backprop: $1, offset_backprop: $1, "
                                         "reserve_space_$4: $1, reserve_space_$5: $1)$3",
                                         version, u, spare, kAttrs, is_v3 ? 4 : 3, is_v3 ? 5 : 4,
                                         version.empty() ? "T" : "float")),
                 CreateBatchNorm<&BatchNorm::Backward>);
  }
}

}  // namespace graphtap
