// Ops that deal rows out to several tensors, and put them together again.

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/families.h"

namespace graphtap {
namespace {

absl::Status DynamicPartition(KernelContext& context) {
  const Tensor& data = context.input(0);
  const auto count = static_cast<int>(context.node().outputs.size());
  ASSIGN_OR_RETURN(const Indices partitions, Indices::Read(context.input(1)));
  RETURN_IF_ERROR(CheckStartsWith(data, partitions.shape(), "partitions"));
  RETURN_IF_ERROR(partitions.CheckAllBelow(count, "partitions"));
  const Shape row = Dims(data.shape(), partitions.shape().size());
  Shape sizes(count);
  for (const int64_t partition : partitions) ++sizes[partition];
  absl::InlinedVector<Tensor*, 4> outputs(count);
  for (int i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(outputs[i], context.AllocateOutput(i, Joined({sizes[i]}, row)));
  }
  const int64_t width = Product(row);
  for (int64_t i = partitions.size(); i-- > 0;) {
    CopyElements(data, i * width, *outputs[partitions[i]], --sizes[partitions[i]] * width, width);
  }
  return absl::OkStatus();
}

absl::Status DynamicStitch(KernelContext& context) {
  const int count = context.input_count() / 2;
  if (count == 0) return InvalidArgument("there is nothing to stitch");
  const Shape row = Dims(context.input(count).shape(), context.input(0).rank());
  int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    const Shape& shape = context.input(count + i).shape();
    if (const Shape wanted = Joined(context.input(i).shape(), row); shape != wanted) {
      return InvalidArgument("data[", i, "].shape must be ", ShapeText(wanted), ", not ",
                             ShapeText(shape));
    }
    for (const int32_t index : context.input(i).values<int32_t>()) {
      if (index < 0)
        return InvalidArgument("indices[", i, "] holds ", index, ", which is out of range");
      rows = std::max(rows, int64_t{index} + 1);
    }
  }
  ASSIGN_OR_RETURN(Tensor merged, Zeros(context.input(count).dtype(), Joined({rows}, row)));
  const int64_t width = Product(row);
  for (int i = 0; i < count; ++i) {
    int64_t from = 0;
    for (const int32_t index : context.input(i).values<int32_t>()) {
      CopyElements(context.input(count + i), from++ * width, merged, index * width, width);
    }
  }
  return context.SetOutput(0, std::move(merged));
}

}  // namespace

void RegisterPartitionOps(Registry& registry) {
  registry.Add(PureOp("DynamicPartition(data: T, partitions: int32) -> (outputs: num_partitions*T)")
                   .NeedsRealInputs(),
               Stateless(DynamicPartition));
  for (const char* const name : {"DynamicStitch", "ParallelDynamicStitch"}) {
    registry.Add(PureOp(absl::StrCat(name, "(indices: N*int32, data: N*T) -> (merged: T)")),
                 Stateless(DynamicStitch));
  }
}

}  // namespace graphtap
