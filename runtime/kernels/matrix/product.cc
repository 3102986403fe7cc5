#include "runtime/kernels/matrix/product.h"

#include <numeric>

#include "base/status.h"
#include "runtime/cpu/eigen_gemm.h"
#include "runtime/cpu/instruction_sets.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

Shape BatchOf(const Tensor& tensor) { return {tensor.shape().begin(), tensor.shape().end() - 2}; }

// Returns which matrix of each side goes into each matrix of the result.
absl::StatusOr<Tensor> PairUp(const Shape& left, const Shape& right) {
  const Shape batch = *BroadcastShape(left, right);
  ASSIGN_OR_RETURN(Tensor pairs, Tensor::Allocate(DType::kInt64, {Product(batch), 2}));
  int64_t* next = pairs.mutable_values<int64_t>().data();
  WalkStrided(batch, BroadcastStrides(left, batch.size()), BroadcastStrides(right, batch.size()),
              [&](const Stretch& stretch) {
                for (int64_t i = 0; i < stretch.length; ++i) {
                  for (const int side : {0, 1})
                    *next++ = stretch.offsets[side] + i * stretch.strides[side];
                }
              });
  return pairs;
}

// Multiplies each pair of matrices that PairUp() listed. `sizes` describes one whole product.
absl::Status MultiplyPairsWithEigen(const Tensor& left, const Tensor& right, const Tensor& pairs,
                                    const MatrixBlock& sizes, Tensor& out,
                                    const ThreadGroup& workers) {
  // Eigen's rounding depends on the size of a product. With blocks of a fixed size, the results do
  // not depend on how many threads happen to be free.
  constexpr int64_t kRowsInBlock = 32;
  const int64_t blocks_in_matrix = (sizes.rows + kRowsInBlock - 1) / kRowsInBlock;
  const std::span<const int64_t> sides = pairs.values<int64_t>();
  std::atomic<bool> has_memory = true;
  workers.ParallelFor(pairs.dim(0) * blocks_in_matrix, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t matrix = i / blocks_in_matrix;
      const int64_t first_row = i % blocks_in_matrix * kRowsInBlock;
      MatrixBlock block = sizes;
      block.rows = std::min(kRowsInBlock, sizes.rows - first_row);
      block.left_offset = (sides[2 * matrix] * sizes.rows + first_row) * sizes.depth;
      block.right_offset = sides[2 * matrix + 1] * sizes.depth * sizes.columns;
      block.out_offset = (matrix * sizes.rows + first_row) * sizes.columns;
      if (!MultiplyWithEigen(left, right, block, out)) has_memory = false;
    }
  });
  return has_memory ? absl::OkStatus() : absl::ResourceExhaustedError("out of memory");
}

}  // namespace

absl::StatusOr<DType> ProductDType(DType dtype) {
  if (!IsOneOf(kNumberTypes, dtype)) return NoKernelFor(dtype);
  return IsOneOf(kIntegerTypes, dtype) ? DType::kInt64 : WidenedDType(dtype);
}

absl::StatusOr<Tensor> TransposedMatrices(const Tensor& tensor) {
  Shape permutation(tensor.rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  std::swap(permutation[tensor.rank() - 2], permutation.back());
  return Transposed(tensor, permutation);
}

MatrixProduct::MatrixProduct(bool transpose_right, bool right_is_constant,
                             const SessionOptions& options)
    : transpose_right_(transpose_right),
      packed_(right_is_constant),
      in_bfloat16_(options.allow_bfloat16 && right_is_constant && HasBfloat16Products()
                       ? std::make_unique<OneDnnConvolution>(OneDnnConvolution::Bfloat16())
                       : nullptr) {}

absl::StatusOr<Shape> MatrixProduct::ResultShape(const Tensor& left, const Tensor& right) const {
  if (left.dim(-1) != right.dim(transpose_right_ ? -1 : -2)) {
    return InvalidArgument("Matrix size-incompatible: In[0]: ", ShapeText(left.shape()),
                           ", In[1]: ", ShapeText(right.shape()));
  }
  std::optional<Shape> shape = BroadcastShape(BatchOf(left), BatchOf(right));
  if (!shape) {
    return InvalidArgument("In[0] and In[1] must have compatible batch dimensions: ",
                           ShapeText(left.shape()), " vs. ", ShapeText(right.shape()));
  }
  shape->push_back(left.dim(-2));
  shape->push_back(right.dim(transpose_right_ ? -2 : -1));
  return *std::move(shape);
}

absl::Status MatrixProduct::Multiply(const Tensor& left, const Tensor& right,
                                     const Epilogue& epilogue, Tensor& out,
                                     const KernelContext& context) const {
  if (out.size() == 0) return absl::OkStatus();
  const int64_t depth = left.dim(-1);
  const int64_t columns = right.dim(transpose_right_ ? -2 : -1);
  const int64_t all_rows = out.size() / columns;
  // Against a single matrix, a batch is only more rows.
  const bool is_single = Product(BatchOf(right)) == 1;
  const MatrixBlock sizes{is_single ? all_rows : left.dim(-2), depth, columns, transpose_right_};
  ASSIGN_OR_RETURN(const Tensor pairs,
                   is_single ? PairUp({}, {}) : PairUp(BatchOf(left), BatchOf(right)));
  const ThreadGroup workers(context.step().threads(), ProductWork(all_rows, depth, columns));
  if (out.dtype() != DType::kFloat)
    return MultiplyPairsWithEigen(left, right, pairs, sizes, out, workers);

  // Only the weights' size decides, so that a row gets the same answer in a batch of any size.
  constexpr int64_t kFewestRoundedWeights = 4096;
  if (in_bfloat16_ != nullptr && is_single && right.size() >= kFewestRoundedWeights) {
    Window as_pixels{.batch = 1, .channels = depth, .output_channels = columns};
    as_pixels.axes[2] = {.input = all_rows, .output = all_rows};
    const auto weights = [&] { return transpose_right_ ? TransposedMatrices(right) : right; };
    return in_bfloat16_->Run(as_pixels, left.data(), weights, out.mutable_data(), epilogue,
                             workers);
  }
  const std::span<const int64_t> sides = pairs.values<int64_t>();
  const auto pack = [&] {
    return PackMatrices(right.values<float>().data(), Product(BatchOf(right)), depth, columns,
                        transpose_right_, workers);
  };
  ASSIGN_OR_RETURN(const PackedMatrices packed, packed_.Get(pack));
  const auto multiply = [&](int64_t matrix, const ThreadGroup& inner_workers) {
    const int64_t at = matrix * sizes.rows * columns;
    MultiplyPacked(left.values<float>().data() + sides[2 * matrix] * sizes.rows * depth, sizes.rows,
                   packed.matrix(sides[2 * matrix + 1]), epilogue.From(at),
                   out.mutable_values<float>().data() + at, inner_workers);
  };
  if (pairs.dim(0) < workers.size()) {
    for (int64_t matrix = 0; matrix < pairs.dim(0); ++matrix) multiply(matrix, workers);
  } else {
    workers.ParallelFor(pairs.dim(0), [&](int64_t begin, int64_t end) {
      for (int64_t matrix = begin; matrix < end; ++matrix) multiply(matrix, ThreadGroup());
    });
  }
  return absl::OkStatus();
}

}  // namespace graphtap
