// Ops that read or write the slices that a tensor of indices names.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/slices.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

// Without an axis, gathers along the first one after the batch.
absl::Status GatherFrom(const Tensor& params, KernelContext& context, std::optional<int> given_axis,
                        int64_t batch_dims) {
  RETURN_IF_ERROR(CheckMinRank(params, 1, "params"));
  ASSIGN_OR_RETURN(const Indices indices, Indices::Read(context.input(1)));
  const int64_t rank = std::ssize(indices.shape());
  if (batch_dims < -rank || batch_dims > rank) {
    return InvalidArgument("Expected batch_dims in the range [", -rank, ", ", rank, "], but got ",
                           batch_dims);
  }
  const auto batch = static_cast<int>(batch_dims < 0 ? batch_dims + rank : batch_dims);
  const int axis = given_axis.value_or(batch);
  if (batch > axis || axis >= params.rank()) {
    return InvalidArgument("batch_dims (", batch, ") must be less than rank(params) (",
                           params.rank(), ") and no more than axis (", axis, ").");
  }
  for (int i = 0; i < batch; ++i) {
    if (params.dim(i) == indices.shape()[i]) continue;
    return InvalidArgument("params.shape[", i, "]: ", params.dim(i),
                           " should be equal to indices.shape[", i, "]: ", indices.shape()[i]);
  }
  return context.SetOutput(0, Gathered(params, indices, axis, batch));
}

absl::Status Gather(KernelContext& context) { return GatherFrom(context.input(0), context, 0, 0); }

absl::Status GatherV2(KernelContext& context, int64_t batch_dims) {
  const Tensor& params = context.input(0);
  RETURN_IF_ERROR(CheckRank(context.input(2), 0, "axis"));
  ASSIGN_OR_RETURN(const int64_t given_axis, ReadIndex(context.input(2), "axis"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, params.rank()));
  return GatherFrom(params, context, axis, batch_dims);
}

absl::StatusOr<Tensor> ReadVariable(const KernelContext& context) {
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
  return variable->Read(context.node().outputs[0].dtype);
}

absl::Status ResourceGather(KernelContext& context, int64_t batch_dims) {
  ASSIGN_OR_RETURN(const Tensor params, ReadVariable(context));
  return GatherFrom(params, context, std::nullopt, batch_dims);
}

absl::StatusOr<Tensor> GatheredNd(const Tensor& params, const Tensor& indices, bool ignores) {
  RETURN_IF_ERROR(CheckMinRank(params, 1, "params"));
  ASSIGN_OR_RETURN(const Slices slices, Slices::Find(indices, params.shape()));
  if (!ignores) RETURN_IF_ERROR(slices.CheckAllExist("param shape ", params.shape()));
  const Shape shape = Joined(slices.rows.shape(), slices.shape);
  ASSIGN_OR_RETURN(Tensor output, (ignores ? Zeros : Tensor::Allocate)(params.dtype(), shape));
  const int64_t width = Product(slices.shape);
  for (int64_t i = 0; i < slices.rows.size(); ++i) {
    const int64_t row = slices.rows[i];
    if (row != Slices::kNowhere) CopyElements(params, row * width, output, i * width, width);
  }
  return output;
}

KernelOr CreateGatherNd(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const bool ignores, IgnoresBadIndices(setup.node));
  return MakeKernel([ignores](KernelContext& context) {
    return context.SetOutput(0, GatheredNd(context.input(0), context.input(1), ignores));
  });
}

absl::Status ResourceGatherNd(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor params, ReadVariable(context));
  return context.SetOutput(0, GatheredNd(params, context.input(1), false));
}

KernelOr CreateScatterNd(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const Scatter scatter, Scatter::Create(setup.node, Combine::kAdd));
  return MakeKernel([scatter](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(Shape shape, ReadVector(context.input(2), "shape"));
    ASSIGN_OR_RETURN(Tensor output, Zeros(context.input(1).dtype(), std::move(shape)));
    RETURN_IF_ERROR(scatter.Apply(context.input(0), context.input(1), output));
    return context.SetOutput(0, std::move(output));
  });
}

KernelFactory TensorScatter(Combine how) {
  return [how](const KernelSetup& setup) -> KernelOr {
    ASSIGN_OR_RETURN(const Scatter scatter, Scatter::Create(setup.node, how));
    return MakeKernel([scatter](KernelContext& context) -> absl::Status {
      ASSIGN_OR_RETURN(Tensor* const output, context.ReuseOrCopyInput(0));
      return scatter.Apply(context.input(1), context.input(2), *output);
    });
  };
}

}  // namespace

void RegisterGatherOps(Registry& registry) {
  registry.Add(PureOp("Gather(params: Tparams, indices: Tindices) -> (output: Tparams); "
                      "validate_indices=true")
                   .OnlyMovesElements(),
               Stateless(Gather));
  registry.Add(PureOp("GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> "
                      "(output: Tparams); batch_dims=0")
                   .OnlyMovesElements(),
               WithAttrs(GatherV2, "batch_dims"));
  registry.Add(StatefulOp("ResourceGather(resource: resource, indices: Tindices) -> "
                          "(output: dtype); batch_dims=0, validate_indices=true")
                   .ChangesNothing(),
               WithAttrs(ResourceGather, "batch_dims"));
  registry.Add(PureOp("GatherNd(params: Tparams, indices: Tindices) -> (output: Tparams); "
                      "bad_indices_policy=''"),
               CreateGatherNd);
  registry.Add(
      StatefulOp("ResourceGatherNd(resource: resource, indices: Tindices) -> (output: dtype)")
          .ChangesNothing(),
      Stateless(ResourceGatherNd));
  registry.Add(PureOp("ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> (output: T); "
                      "bad_indices_policy=''"),
               CreateScatterNd);
  for (const auto& [name, how] : {std::pair("Update", Combine::kAssign),
                                  {"Add", Combine::kAdd},
                                  {"Sub", Combine::kSubtract},
                                  {"Min", Combine::kMin},
                                  {"Max", Combine::kMax}}) {
    registry.Add(PureOp(absl::StrCat("TensorScatter", name,
                                     "(tensor: T, indices: Tindices, updates: T) -> (output: T); "
                                     "bad_indices_policy=''")),
                 TensorScatter(how));
  }
}

}  // namespace graphtap
