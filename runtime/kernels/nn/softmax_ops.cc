// Softmax, and losses.

#include "base/status.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

void SoftmaxDoubles(std::span<const double> row, double* out, bool as_logarithm) {
  const double max = std::ranges::max(row);
  double sum = 0;
  for (const double x : row) sum += std::exp(x - max);
  std::ranges::transform(row, out, [&](double x) {
    return as_logarithm ? x - max - std::log(sum) : std::exp(x - max) / sum;
  });
}

// Returns the softmax along the last axis, as float or double. It is in the memory of `logits` if
// `may_reuse`.
absl::StatusOr<Tensor> SoftmaxOf(const Tensor& logits, bool as_logarithm, bool may_reuse,
                                 const KernelContext& context) {
  if (!IsOneOf(kFloatTypes, logits.dtype())) return NoKernelFor(logits.dtype());
  if (logits.rank() == 0) return InvalidArgument("logits must have >= 1 dimension, got []");
  ASSIGN_OR_RETURN(const Tensor x, CastTo(logits, WidenedDType(logits.dtype())));
  ASSIGN_OR_RETURN(Tensor out, may_reuse ? x : Tensor::Allocate(x.dtype(), x.shape()));
  if (x.size() == 0) return out;
  const int64_t columns = x.dim(-1);
  ThreadGroup(context.step().threads(), x.size())
      .ParallelFor(x.size() / columns, [&](int64_t begin, int64_t end) {
        if (x.dtype() == DType::kFloat) {
          return SoftmaxFloats(x.values<float>().data() + begin * columns,
                               out.mutable_values<float>().data() + begin * columns, end - begin,
                               columns, as_logarithm);
        }
        for (int64_t at = begin * columns; at < end * columns; at += columns) {
          SoftmaxDoubles(x.values<double>().subspan(at, columns), &out.mutable_values<double>()[at],
                         as_logarithm);
        }
      });
  return out;
}

template <bool kAsLogarithm>
absl::Status Softmax(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor result,
                   SoftmaxOf(context.input(0), kAsLogarithm, context.owns_input(0), context));
  return Formula(result).Store(context, 0);
}

absl::Status SetGradient(KernelContext& context, const Tensor& logits, const Tensor& labels) {
  ASSIGN_OR_RETURN(const Tensor chances, SoftmaxOf(logits, false, false, context));
  return (Formula(chances) - labels).Store(context, 1);
}

absl::Status CrossEntropy(KernelContext& context) {
  const Tensor& labels = context.input(1);
  const std::optional<Shape> shape = BroadcastShape(context.input(0).shape(), labels.shape());
  if (!shape || shape->size() != 2) {
    return InvalidArgument("logits and labels must be broadcastable to 2 dimensions: logits_size=",
                           ShapeText(context.input(0).shape()),
                           " labels_size=", ShapeText(labels.shape()));
  }
  ASSIGN_OR_RETURN(const Tensor logits, Broadcasted(context.input(0), *shape));
  ASSIGN_OR_RETURN(const Tensor logarithms, SoftmaxOf(logits, true, false, context));
  RETURN_IF_ERROR(
      (Formula(logarithms) * -1.0 * labels).Sum({1}).Reshaped({logits.dim(0)}).Store(context, 0));
  return SetGradient(context, logits, labels);
}

absl::Status SparseCrossEntropy(KernelContext& context) {
  const Tensor& logits = context.input(0);
  RETURN_IF_ERROR(CheckRank(logits, 2, "logits"));
  RETURN_IF_ERROR(CheckRank(context.input(1), 1, "labels"));
  ASSIGN_OR_RETURN(const Shape labels, ReadIndices(context.input(1)));
  const int64_t classes = logits.dim(1);
  if (logits.dim(0) != std::ssize(labels) || classes == 0) {
    return InvalidArgument(
        "logits and labels must have the same first dimension, and there must be a class; got "
        "logits shape ",
        ShapeText(logits.shape()), " and labels shape ", ShapeText(context.input(1).shape()));
  }
  ASSIGN_OR_RETURN(const Tensor logarithms, SoftmaxOf(logits, true, false, context));
  ASSIGN_OR_RETURN(Tensor chosen, Tensor::Allocate(logarithms.dtype(), {logits.dim(0)}));
  ASSIGN_OR_RETURN(Tensor one_hot, Zeros(DType::kFloat, logits.shape()));
  for (int64_t row = 0; row < logits.dim(0); ++row) {
    if (labels[row] < 0 || labels[row] >= classes) {
      return InvalidArgument("Received a label value of ", labels[row],
                             " which is outside the valid range of [0, ", classes, ").");
    }
    CopyElements(logarithms, row * classes + labels[row], chosen, row, 1);
    one_hot.mutable_values<float>()[row * classes + labels[row]] = 1;
  }
  RETURN_IF_ERROR((Formula(chosen) * -1.0).Store(context, 0));
  return SetGradient(context, logits, one_hot);
}

absl::Status L2Loss(KernelContext& context) {
  const Formula all = context.input(0).Reshaped({context.input(0).size()});
  // As in TensorFlow, a square must fit the input's dtype.
  ASSIGN_OR_RETURN(Tensor squares, (all * all).value());
  ASSIGN_OR_RETURN(squares, CastTo(squares, context.input(0).dtype()));
  return (Formula(squares).Sum({0}) / 2.0).Reshaped({}).Store(context, 0);
}

}  // namespace

void RegisterSoftmaxOps(Registry& registry) {
  registry.Add(PureOp("Softmax(logits: T) -> (softmax: T)"), Stateless(Softmax<false>));
  registry.Add(PureOp("LogSoftmax(logits: T) -> (logsoftmax: T)"), Stateless(Softmax<true>));
  registry.Add(
      PureOp("SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> (loss: T, backprop: T)"),
      Stateless(CrossEntropy));
  registry.Add(PureOp("SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> (loss: "
                      "T, backprop: T); Tlabels=int64")
                   .NeedsRealInputs(),
               Stateless(SparseCrossEntropy));
  registry.Add(PureOp("L2Loss(t: T) -> (output: T)"), Stateless(L2Loss));
}

}  // namespace graphtap
