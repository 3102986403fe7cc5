#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/matrix/product.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

enum class Batching : uint8_t { kNone, kSame, kBroadcast };

class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const KernelSetup& setup, Batching batching, DType dtype, PostOps post_ops)
      : batching_(batching),
        dtype_(dtype),
        transposes_{setup.node.Get<bool>(IsAdjoint(setup.node) ? "adj_x" : "transpose_a"),
                    setup.node.Get<bool>(IsAdjoint(setup.node) ? "adj_y" : "transpose_b")},
        conjugates_(IsAdjoint(setup.node) && IsOneOf(kComplexTypes, dtype)),
        post_ops_(std::move(post_ops)),
        product_(transposes_[1], setup.constants[1].has_value(), setup.options) {}

  absl::Status Compute(KernelContext& context) const override {
    ASSIGN_OR_RETURN(Tensor left, Operand(context, 0));
    ASSIGN_OR_RETURN(const Tensor right, Operand(context, 1));
    if (batching_ == Batching::kSame &&
        !std::equal(left.shape().begin(), left.shape().end() - 2, right.shape().begin(),
                    right.shape().end() - 2)) {
      return InvalidArgument("In[0] and In[1] must have the same batch dimensions: ",
                             ShapeText(left.shape()), " vs. ", ShapeText(right.shape()));
    }
    if (transposes_[0]) {
      ASSIGN_OR_RETURN(left, TransposedMatrices(left));
    }
    ASSIGN_OR_RETURN(Shape shape, product_.ResultShape(left, right));
    ASSIGN_OR_RETURN(PostOps::Result result, post_ops_.Begin(context, dtype_, std::move(shape)));
    RETURN_IF_ERROR(product_.Multiply(left, right, result.epilogue, result.tensor, context));
    return post_ops_.Finish(context, std::move(result));
  }

 private:
  static bool IsAdjoint(const Node& node) { return node.op_def->attrs.contains("adj_x"); }

  absl::StatusOr<Tensor> Operand(const KernelContext& context, int index) const {
    const Tensor& input = context.input(index);
    if (input.rank() < 2 || (input.rank() > 2 && batching_ == Batching::kNone)) {
      return InvalidArgument("In[", index, "] ndims must be ", input.rank() < 2 ? ">= " : "",
                             "2: ", input.rank());
    }
    ASSIGN_OR_RETURN(Tensor operand, CastTo(input, dtype_));
    return conjugates_ && transposes_[index] ? Conjugated(operand) : std::move(operand);
  }

  const Batching batching_;
  const DType dtype_;
  const std::array<bool, 2> transposes_;
  const bool conjugates_;
  const PostOps post_ops_;
  const MatrixProduct product_;
};

template <Batching kBatching>
KernelOr CreateMatMul(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const DType dtype, ProductDType(setup.node.outputs[0].dtype));
  ASSIGN_OR_RETURN(PostOps post_ops, PostOps::Create(setup.node));
  return std::make_unique<MatMulKernel>(setup, kBatching, dtype, std::move(post_ops));
}

}  // namespace

void RegisterMatMulOps(Registry& registry) {
  constexpr const char* kTransposes =
      "transpose_a=false, transpose_b=false, grad_a=false, grad_b=false";
  constexpr const char* kAdjoints = "adj_x=false, adj_y=false, grad_x=false, grad_y=false";
  const auto define = [](const auto&... parts) { return PureOp(absl::StrCat(parts...)); };
  registry.Add(
      define("MatMul(a: T, b: T) -> (product: T); ", kTransposes).FusesInto("_FusedMatMul"),
      CreateMatMul<Batching::kNone>);
  registry.Add(define("BatchMatMul(x: T, y: T) -> (output: T); ", kAdjoints),
               CreateMatMul<Batching::kSame>);
  registry.Add(define("BatchMatMulV2(x: T, y: T) -> (output: T); ", kAdjoints)
                   .FusesInto("_FusedBatchMatMul"),
               CreateMatMul<Batching::kBroadcast>);
  registry.Add(define("BatchMatMulV3(x: Ta, y: Tb) -> (output: Tout); ", kAdjoints),
               CreateMatMul<Batching::kBroadcast>);
  registry.Add(define("_FusedMatMul(a: T, b: T, args: TArgs...) -> (product: T); ", kTransposes,
                      kPostOpAttrs)
                   .FusesInto("_FusedMatMul"),
               CreateMatMul<Batching::kNone>);
  registry.Add(define("_FusedBatchMatMul(x: T, y: T, args: TArgs...) -> (output: T); ", kAdjoints,
                      kPostOpAttrs)
                   .FusesInto("_FusedBatchMatMul"),
               CreateMatMul<Batching::kBroadcast>);
}

}  // namespace graphtap
