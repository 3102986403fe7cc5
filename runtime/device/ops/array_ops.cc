// Ops that move elements about.

#include "runtime/device/ops/table.h"
#include "runtime/kernels/array/index_math.h"

namespace graphtap::gpu {
namespace {

absl::Status GatherAlong(const Tensor& params, int64_t given_axis, KernelContext& context) {
  ASSIGN_OR_RETURN(const int axis, OrDecline(ResolveAxis(given_axis, params.rank())));
  if (params.size() == 0) return Decline();
  const Shape& shape = params.shape();
  ASSIGN_OR_RETURN(const Tensor indices,
                   UploadIndices(context.input(1), shape[axis], context.node()));
  ASSIGN_OR_RETURN(const Tensor* const out,
                   context.AllocateOutput(0, Joined(Joined(Dims(shape, 0, axis), indices.shape()),
                                                    Dims(shape, axis + 1))));
  Launch(Gather{ArrayOf(params), ArrayOf(*out), AddressOf(indices), Narrow(out->size()),
                Narrow(shape[axis]), Narrow(indices.size()), Narrow(Product(shape, axis + 1))});
  return absl::OkStatus();
}

absl::Status GatherV2(KernelContext& context) {
  if (context.input(2).rank() != 0) return Decline();
  ASSIGN_OR_RETURN(const int64_t axis, OrDecline(ReadIndex(context.input(2), "")));
  return GatherAlong(context.input(0), axis, context);
}

absl::Status ResourceGather(KernelContext& context) {
  const Node& node = context.node();
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
  ASSIGN_OR_RETURN(const Tensor params, DeviceContext::Current().variables().Read(
                                            *variable, node.outputs[0].dtype, node));
  return GatherAlong(params, 0, context);
}

bool HasNoBatch(const Node& node) { return node.Get<int64_t>("batch_dims") == 0; }

}  // namespace

void AddArrayOps(DeviceOps& ops) {
  for (const char* const op : {"BroadcastTo", "Concat", "ConcatV2", "Fill", "MirrorPad", "Pack",
                               "Pad", "PadV2", "ReverseV2", "Slice", "Split", "SplitV",
                               "StridedSlice", "StridedSliceGrad", "Tile", "Transpose", "Unpack"}) {
    ops[op] = {};
  }
  ops["GatherV2"] = Plain(GatherV2, HasNoBatch);
  ops["ResourceGather"] = Plain(ResourceGather, HasNoBatch);
}

}  // namespace graphtap::gpu
