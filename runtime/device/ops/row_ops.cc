// Reductions, and ops that normalise each row.

#include "runtime/device/ops/table.h"
#include "runtime/kernels/indices.h"

namespace graphtap::gpu {
namespace {

// Returns the axes sorted, with none negative.
absl::StatusOr<Shape> ReadAxes(const Tensor& given, int rank) {
  ASSIGN_OR_RETURN(Shape axes, OrDecline(ReadIndices(given)));
  for (int64_t& axis : axes) {
    ASSIGN_OR_RETURN(axis, OrDecline(ResolveAxis(axis, rank)));
  }
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) return Decline();
  return axes;
}

DeviceOp Reducing(Reduction reduction) {
  return {[reduction](const KernelSetup& setup) -> Compute {
    return [reduction, keep_dims = setup.node.Get<bool>("keep_dims")](KernelContext& context) {
      const Tensor& input = context.input(0);
      ASSIGN_OR_RETURN(const Shape axes, ReadAxes(context.input(1), input.rank()));
      ASSIGN_OR_RETURN(const Tensor out, Reduced(reduction, input, axes, input.dtype()));
      Shape shape = input.shape();
      for (const int64_t axis : axes) shape[axis] = 1;
      return context.SetOutput(0, keep_dims ? out.Reshaped(std::move(shape)) : out);
    };
  }};
}

absl::Status BiasAddGrad(KernelContext& context) {
  const Tensor& input = context.input(0);
  if (input.rank() < 2) return Decline();
  const Tensor rows = input.Reshaped({input.size() / input.dim(-1), input.dim(-1)});
  return context.SetOutput(0, Reduced({}, rows, {0}, input.dtype()));
}

absl::Status L2Loss(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const Tensor sum,
                   ReducedToScalar({.before = Function::kSquare}, input, DType::kFloat));
  ASSIGN_OR_RETURN(const Tensor half,
                   DeviceContext::Current().Upload(Tensor::Scalar(0.5F), &context.node()));
  ASSIGN_OR_RETURN(const Tensor* const out, context.AllocateOutput(0, {}));
  MapInto({Function::kMul}, {sum, half}, *out);
  return absl::OkStatus();
}

Rows RowsOf(Rows::Kind kind, const Tensor& in, const Tensor& out) {
  return {kind, Narrow(in.size() / in.dim(-1)), Narrow(in.dim(-1)), ArrayOf(in), ArrayOf(out)};
}

// Only the first input will do: the threads of other rows still read the rest.
absl::StatusOr<Tensor> OutputLikeFirstInput(KernelContext& context) {
  const Tensor& x = context.input(0);
  ASSIGN_OR_RETURN(Tensor out, context.owns_input(0) ? x : Tensor::Allocate(x.dtype(), x.shape()));
  context.set_output(0, out);
  return out;
}

DeviceOp Softmax(Rows::Kind kind) {
  return Plain([kind](KernelContext& context) {
    if (context.input(0).rank() == 0 || !IsReal(context.input(0).dtype())) return Decline();
    ASSIGN_OR_RETURN(const Tensor out, OutputLikeFirstInput(context));
    Launch(RowsOf(kind, context.input(0), out));
    return absl::OkStatus();
  });
}

absl::StatusOr<Compute> CreateLayerNorm(const KernelSetup& setup) {
  return [epsilon = setup.node.Get<float>("epsilon")](KernelContext& context) {
    const Tensor& x = context.input(0);
    ASSIGN_OR_RETURN(const Shape axes, ReadAxes(context.input(1), x.rank()));
    if (!IsReal(x.dtype()) || axes != Shape{x.rank() - 1}) return Decline();
    for (const int i : {2, 3}) {
      const Tensor& row = context.input(i);
      if (row.rank() == 0 || row.rank() > x.rank() || row.size() != x.dim(-1) ||
          row.dim(-1) != row.size()) {
        return Decline();
      }
    }
    ASSIGN_OR_RETURN(const Tensor out, OutputLikeFirstInput(context));
    Rows rows = RowsOf(Rows::Kind::kLayerNorm, x, out);
    rows.scale = ArrayOf(context.input(2));
    rows.offset = ArrayOf(context.input(3));
    rows.epsilon = epsilon;
    Launch(rows);
    return absl::OkStatus();
  };
}

absl::Status SparseCrossEntropy(KernelContext& context) {
  const Tensor& logits = context.input(0);
  if (logits.rank() != 2 || !IsReal(logits.dtype()) ||
      context.input(1).shape() != Shape{logits.dim(0)}) {
    return Decline();
  }
  ASSIGN_OR_RETURN(const Tensor labels,
                   UploadIndices(context.input(1), logits.dim(1), context.node()));
  ASSIGN_OR_RETURN(const Tensor* const losses, context.AllocateOutput(0, {logits.dim(0)}));
  ASSIGN_OR_RETURN(const Tensor* const gradient, context.AllocateOutput(1, logits.shape()));
  Rows rows = RowsOf(Rows::Kind::kCrossEntropy, logits, *gradient);
  rows.labels = AddressOf(labels);
  rows.losses = ArrayOf(*losses);
  Launch(rows);
  return absl::OkStatus();
}

absl::Status CrossEntropy(KernelContext& context) {
  const Tensor& logits = context.input(0);
  const Tensor& labels = context.input(1);
  if (logits.rank() != 2 || !IsReal(logits.dtype()) || labels.shape() != logits.shape()) {
    return Decline();
  }
  ASSIGN_OR_RETURN(const Tensor scratch, Tensor::Allocate(DType::kFloat, logits.shape()));
  Launch(RowsOf(Rows::Kind::kLogSoftmax, logits, scratch));
  MapInto({Function::kMul, Function::kNeg}, {scratch, labels}, scratch);
  RETURN_IF_ERROR(context.SetOutput(0, Reduced({}, scratch, {1}, logits.dtype())));
  ASSIGN_OR_RETURN(const Tensor* const gradient, context.AllocateOutput(1, logits.shape()));
  Launch(RowsOf(Rows::Kind::kSoftmax, logits, scratch));
  MapInto({Function::kSub}, {scratch, labels}, *gradient);
  return absl::OkStatus();
}

}  // namespace

void AddRowOps(DeviceOps& ops) {
  ops["Sum"] = Reducing({});
  ops["Mean"] = Reducing({.is_mean = true});
  ops["Prod"] = Reducing({Function::kMul});
  ops["Max"] = ops["Any"] = Reducing({Function::kMax});
  ops["Min"] = ops["All"] = Reducing({Function::kMin});
  ops["BiasAddGrad"] = Plain(BiasAddGrad, IsChannelsLast);
  ops["L2Loss"] = Plain(L2Loss);
  ops["Softmax"] = Softmax(Rows::Kind::kSoftmax);
  ops["LogSoftmax"] = Softmax(Rows::Kind::kLogSoftmax);
  ops["_LayerNorm"] = {CreateLayerNorm};
  ops["SparseSoftmaxCrossEntropyWithLogits"] = Plain(SparseCrossEntropy);
  ops["SoftmaxCrossEntropyWithLogits"] = Plain(CrossEntropy);
}

}  // namespace graphtap::gpu
