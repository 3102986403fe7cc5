// Ops that take each element from one input or another.

#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

template <typename T>
void Overlay(const bool* condition, const char* then, char* out, const Stretch& stretch) {
  const T* const from = reinterpret_cast<const T*>(then) + stretch.offsets[1];
  T* const to = reinterpret_cast<T*>(out) + stretch.position;
  for (int64_t i = 0; i < stretch.length; ++i) {
    to[i] = condition[stretch.offsets[0] + i * stretch.strides[0]] ? from[i * stretch.strides[1]]
                                                                   : to[i];
  }
}

// Starts from the third input, and lays the second over it where `condition` holds.
absl::Status Choose(const Tensor& condition, const Shape& shape, KernelContext& context) {
  const Tensor& then = context.input(1);
  const Tensor& otherwise = context.input(2);
  if (condition.size() == 1) {
    return context.SetOutput(0, Broadcasted(condition.values<bool>()[0] ? then : otherwise, shape));
  }
  decltype(&Overlay<float>) overlay = nullptr;
  if (!Dispatch(kAllTypes + Types<Handle>(), StorageType(then.dtype()),
                [&]<typename T>() { overlay = &Overlay<T>; })) {
    return NoKernelFor(then.dtype());
  }
  const bool is_whole = otherwise.shape() == shape;
  ASSIGN_OR_RETURN(Tensor* const out,
                   is_whole ? context.ReuseOrCopyInput(2) : context.AllocateOutput(0, shape));
  if (!is_whole)
    CopyBlock(shape, otherwise, {0, BroadcastStrides(otherwise.shape(), shape.size())}, *out,
              RowMajor(shape));
  WalkStrided(shape, BroadcastStrides(condition.shape(), shape.size()),
              BroadcastStrides(then.shape(), shape.size()), [&](const Stretch& stretch) {
                overlay(condition.values<bool>().data(), then.data(), out->mutable_data(), stretch);
              });
  return absl::OkStatus();
}

// A vector of conditions chooses whole rows.
absl::Status Select(KernelContext& context) {
  const Tensor& condition = context.input(0);
  const Shape& shape = context.input(1).shape();
  if (shape != context.input(2).shape()) {
    return InvalidArgument("'then' and 'else' must have the same size.  but received: ",
                           ShapeText(shape), " vs. ", ShapeText(context.input(2).shape()));
  }
  if (condition.rank() == 0 || condition.shape() == shape) return Choose(condition, shape, context);
  if (condition.rank() != 1 || shape.empty() || condition.size() != shape[0]) {
    return InvalidArgument(
        "'cond' must be a scalar, or have the shape or the first size of 'then': ",
        ShapeText(condition.shape()), " vs. ", ShapeText(shape));
  }
  Shape column(shape.size(), 1);
  column[0] = shape[0];
  return Choose(condition.Reshaped(column), shape, context);
}

absl::Status SelectV2(KernelContext& context) {
  std::optional<Shape> shape = BroadcastShape(context.input(1).shape(), context.input(2).shape());
  if (shape) shape = BroadcastShape(*shape, context.input(0).shape());
  if (!shape) {
    return InvalidArgument("condition ", ShapeText(context.input(0).shape()), ", then ",
                           ShapeText(context.input(1).shape()), ", and else ",
                           ShapeText(context.input(2).shape()), " must be broadcastable");
  }
  return Choose(context.input(0), *shape, context);
}

// The two parts of a complex number are clipped each on its own.
template <typename Op>
struct ByParts {
  template <typename T>
  T operator()(T a, T b) const {
    return {Op()(a.real(), b.real()), Op()(a.imag(), b.imag())};
  }
};

template <typename Op>
absl::StatusOr<BinaryLoop> ChooseClip(DType dtype) {
  return IsOneOf(kComplexTypes, dtype) ? ChooseBinaryLoop<ByParts<Op>>(kComplexTypes, dtype)
                                       : ChooseBinaryLoop<Op>(kRealTypes, dtype);
}

KernelOr CreateClipByValue(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const BinaryLoop lesser, ChooseClip<Minimum>(setup.node.input_dtypes[0]));
  ASSIGN_OR_RETURN(const BinaryLoop greater, ChooseClip<Maximum>(setup.node.input_dtypes[0]));
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    const Tensor& x = context.input(0);
    for (const int bound : {1, 2}) {
      if (context.input(bound).rank() > 0 && context.input(bound).shape() != x.shape()) {
        return InvalidArgument(
            "clip_value_min and clip_value_max must be either of the same shape as input, or a "
            "scalar: ",
            ShapeText(x.shape()), " vs. ", ShapeText(context.input(bound).shape()));
      }
    }
    ASSIGN_OR_RETURN(Tensor* const out, context.ReuseOrCopyInput(0));
    RunBinaryLoop(lesser, *out, context.input(2), *out);
    RunBinaryLoop(greater, *out, context.input(1), *out);
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterSelectOps(Registry& registry) {
  registry.Add(PureOp("Select(condition: bool, t: T, e: T) -> (output: T)"), Stateless(Select));
  registry.Add(PureOp("SelectV2(condition: bool, t: T, e: T) -> (output: T)").Elementwise(),
               Stateless(SelectV2));
  registry.Add(PureOp("ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> (output: T)"),
               CreateClipByValue);
}

}  // namespace graphtap
