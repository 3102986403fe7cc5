#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"

namespace graphtap {
namespace {

template <typename Op>
KernelOr CreateEquality(const KernelSetup& setup) {
  const bool is_strict = setup.node.Get<bool>("incompatible_shape_error");
  ASSIGN_OR_RETURN(const BinaryLoop loop,
                   ChooseBinaryLoop<Op>(kAllTypes, StorageType(setup.node.input_dtypes[0])));
  return MakeKernel([=](KernelContext& context) {
    if (is_strict || BroadcastShape(context.input(0).shape(), context.input(1).shape())) {
      return ComputeBinary(loop, context);
    }
    // Tensors whose shapes do not match count as different.
    context.set_output(0, Tensor::Scalar(Op()(0, 1)));
    return absl::OkStatus();
  });
}

OpDef Comparison(absl::string_view name, absl::string_view type = "T") {
  return PureOp(absl::StrCat(name, "(x: ", type, ", y: ", type, ") -> (z: bool)")).Elementwise();
}

}  // namespace

void RegisterComparisonOps(Registry& registry) {
  registry.Add(Comparison("Less"), Binary<std::less<>>(kRealTypes));
  registry.Add(Comparison("LessEqual"), Binary<std::less_equal<>>(kRealTypes));
  registry.Add(Comparison("Greater"), Binary<std::greater<>>(kRealTypes));
  registry.Add(Comparison("GreaterEqual"), Binary<std::greater_equal<>>(kRealTypes));
  registry.Add(Comparison("Equal").Attr("incompatible_shape_error", true),
               CreateEquality<std::equal_to<>>);
  registry.Add(Comparison("NotEqual").Attr("incompatible_shape_error", true),
               CreateEquality<std::not_equal_to<>>);
  registry.Add(Comparison("LogicalAnd", "bool"), Binary<std::logical_and<>>(kBoolType));
  registry.Add(Comparison("LogicalOr", "bool"), Binary<std::logical_or<>>(kBoolType));
}

}  // namespace graphtap
