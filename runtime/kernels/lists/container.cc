#include "runtime/kernels/lists/container.h"

#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/combiner.h"

namespace graphtap {
namespace {

// Returns null if that element of a variant tensor is something else.
const Container* ContainerAt(const Tensor& tensor, int64_t position) {
  return dynamic_cast<const Container*>(tensor.values<Handle>()[position].get());
}

}  // namespace

absl::Status Container::NoteNesting(const Tensor& tensor) {
  if (tensor.dtype() != DType::kVariant) return absl::OkStatus();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const Container* const inner = ContainerAt(tensor, i);
    if (inner == nullptr) continue;
    if (inner->depth_ >= kMaxNesting) {
      return InvalidArgument("lists and optionals may nest at most ", kMaxNesting, " deep");
    }
    depth_ = std::max(depth_, inner->depth_ + 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Zeroed(const Tensor& tensor) {
  ASSIGN_OR_RETURN(Tensor zeros, Zeros(tensor.dtype(), tensor.shape()));
  if (tensor.dtype() != DType::kVariant) return zeros;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const Container* const container = ContainerAt(tensor, i);
    if (container == nullptr) continue;
    ASSIGN_OR_RETURN(zeros.mutable_values<Handle>()[i], container->ZeroedCopy());
  }
  return zeros;
}

absl::StatusOr<Tensor> Summed(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) {
    return InvalidArgument("cannot add ", DTypeName(a.dtype()), ShapeText(a.shape()), " and ",
                           DTypeName(b.dtype()), ShapeText(b.shape()));
  }
  ASSIGN_OR_RETURN(Tensor sum, Cloned(a));
  if (a.dtype() != DType::kVariant) {
    ASSIGN_OR_RETURN(const Combiner add, Combiner::Create(Combine::kAdd, a.dtype()));
    add(b, 0, sum, 0, sum.size());
    return sum;
  }
  for (int64_t i = 0; i < a.size(); ++i) {
    const Container* const first = ContainerAt(a, i);
    const Container* const second = ContainerAt(b, i);
    if (first == nullptr || second == nullptr) {
      return InvalidArgument("only variants that are lists or optionals can be added");
    }
    ASSIGN_OR_RETURN(sum.mutable_values<Handle>()[i], first->Plus(*second));
  }
  return sum;
}

absl::Status SetHandle(KernelContext& context, int output, Handle object) {
  ASSIGN_OR_RETURN(Tensor* const scalar, context.AllocateOutput(output, {}));
  scalar->mutable_values<Handle>()[0] = std::move(object);
  return absl::OkStatus();
}

absl::StatusOr<PartialShape> Merged(PartialShape a, const PartialShape& b) {
  if (!a.dims) return b;
  if (!b.dims) return a;
  if (!std::ranges::equal(*a.dims, *b.dims,
                          [](int64_t x, int64_t y) { return x == y || x == -1 || y == -1; })) {
    return InvalidArgument("Incompatible shapes during merge: ", a.ToString(), " vs. ",
                           b.ToString());
  }
  std::ranges::transform(*a.dims, *b.dims, a.dims->begin(), std::ranges::max);
  return a;
}

bool IsFullyDefined(const PartialShape& shape) {
  return shape.dims && std::ranges::count(*shape.dims, -1) == 0;
}

absl::Status MergeRowShape(const PartialShape& shape, PartialShape& row) {
  if (!shape.dims) return absl::OkStatus();
  if (shape.dims->empty()) return InvalidArgument("elements must be at least vectors, not scalars");
  ASSIGN_OR_RETURN(row, Merged(std::move(row), {Dims(*shape.dims, 1)}));
  return absl::OkStatus();
}

absl::Status SplitRows(const Tensor& tensor, const Tensor& lengths,
                       absl::FunctionRef<absl::Status(int64_t, Tensor)> take) {
  RETURN_IF_ERROR(CheckMinRank(tensor, 1, "the tensor"));
  ASSIGN_OR_RETURN(const Indices sizes, Indices::Read(lengths, 1, "lengths"));
  int64_t total = 0;
  for (const int64_t size : sizes) {
    if (size < 0) return InvalidArgument("Invalid value in lengths: ", size);
    ASSIGN_OR_RETURN(total, AddSizes(total, size));
  }
  if (total != tensor.dim(0)) {
    return InvalidArgument("the lengths add up to ", total, ", but the tensor has shape ",
                           ShapeText(tensor.shape()));
  }
  for (int64_t i = 0, at = 0; i < sizes.size(); at += sizes[i++]) {
    ASSIGN_OR_RETURN(Tensor piece, SlicedAlong(tensor, 0, at, sizes[i]));
    RETURN_IF_ERROR(take(i, std::move(piece)));
  }
  return absl::OkStatus();
}

}  // namespace graphtap
