// Matrix products, by cuBLASLt.

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "runtime/device/ops/product.h"
#include "runtime/device/ops/table.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/binary.h"

namespace graphtap::gpu {
namespace {

// A row-major matrix is its own transpose in column-major order. So the library is asked for the
// transposed product, right' * left', and this describes one of those two factors.
Gemm::Operand Describe(const Matrices& matrices, int64_t rows, int64_t columns) {
  // A stride means nothing where its size is 1, but the library still checks it.
  if (matrices.column_stride == 1 || columns == 1) {
    return {false, Narrow(rows == 1 ? columns : matrices.row_stride),
            Narrow(matrices.batch_stride)};
  }
  return {true, Narrow(matrices.column_stride), Narrow(matrices.batch_stride)};
}

class MatMul {
 public:
  explicit MatMul(const KernelSetup& setup)
      : is_batched_(setup.node.op_def->attrs.contains("adj_x")),
        transposes_{setup.node.Get<bool>(is_batched_ ? "adj_x" : "transpose_a"),
                    setup.node.Get<bool>(is_batched_ ? "adj_y" : "transpose_b")},
        allow_tf32_(setup.options.allow_tf32),
        fused_(setup.node) {}

  absl::Status operator()(KernelContext& context) const {
    const Tensor& a = context.input(0);
    const Tensor& b = context.input(1);
    if (std::min(a.rank(), b.rank()) < 2 || (!is_batched_ && a.rank() + b.rank() > 4) ||
        a.dim(transposes_[0] ? -2 : -1) != b.dim(transposes_[1] ? -1 : -2)) {
      return Decline();
    }
    const std::optional<Shape> batch =
        BroadcastShape(Dims(a.shape(), 0, a.rank() - 2), Dims(b.shape(), 0, b.rank() - 2));
    if (!batch) return Decline();
    ProductSizes sizes{0, a.dim(transposes_[0] ? -1 : -2), a.dim(transposes_[0] ? -2 : -1),
                       b.dim(transposes_[1] ? -2 : -1)};
    const Shape shape = Joined(*batch, {sizes.rows, sizes.columns});
    return fused_.Run(context, shape, [&](const Epilogue& epilogue, const Tensor& out) {
      sizes.batch = Product(*batch);
      ASSIGN_OR_RETURN(const Matrices left, Side(a, *batch, transposes_[0]));
      ASSIGN_OR_RETURN(const Matrices right, Side(b, *batch, transposes_[1]));
      // Against a single matrix, a batch is only more rows.
      if (right.batch_stride == 0 && !transposes_[0]) {
        sizes.rows *= sizes.batch;
        sizes.batch = 1;
      }
      LaunchProduct(sizes, left, right, epilogue, allow_tf32_, out);
      return absl::OkStatus();
    });
  }

 private:
  static absl::StatusOr<Matrices> Side(const Tensor& tensor, const Shape& batch, bool transposes) {
    const int64_t size = tensor.dim(-2) * tensor.dim(-1);
    Matrices side{tensor, 0, tensor.dim(-1), 1};
    if (transposes) std::swap(side.row_stride, side.column_stride);
    if (tensor.size() > size) side.batch_stride = size;
    if (tensor.size() > size && tensor.size() < size * Product(batch)) {
      ASSIGN_OR_RETURN(side.tensor,
                       Broadcasted(tensor, Joined(batch, {tensor.dim(-2), tensor.dim(-1)})));
    }
    return side;
  }

  const bool is_batched_;
  const std::array<bool, 2> transposes_;
  const bool allow_tf32_;
  const FusedOps fused_;
};

// An Einsum of two inputs in which each letter stands in two or three of the subscripts, once in
// each. That is a batch of matrix products.
struct Contraction {
  static std::optional<Contraction> Parse(const Node& node) {
    const std::vector<std::string> parts = absl::StrSplit(
        node.Get<std::string>("equation"), absl::ByAnyChar(",->"), absl::AllowEmpty());
    if (node.inputs.size() != 2 || parts.size() != 4) return std::nullopt;
    Contraction found{parts[0], parts[1], parts[3]};
    for (const char letter : found.left + found.right + found.out) {
      const int64_t in_left = std::ranges::count(found.left, letter);
      const int64_t in_right = std::ranges::count(found.right, letter);
      const int64_t in_out = std::ranges::count(found.out, letter);
      if (!absl::ascii_isalpha(letter) || std::max({in_left, in_right, in_out}) > 1 ||
          in_left + in_right + in_out < 2) {
        return std::nullopt;
      }
      std::string* group = &found.batch;
      if (in_out == 0) {
        group = &found.summed;
      } else if (in_right == 0) {
        group = &found.rows;
      } else if (in_left == 0) {
        group = &found.columns;
      }
      if (group->find(letter) == std::string::npos) *group += letter;
    }
    return found;
  }

  std::string left;
  std::string right;
  std::string out;
  std::string batch;
  std::string rows;
  std::string summed;
  std::string columns;
};

// Returns, for each letter of `some`, the entry of `values` at its place in `all`.
Shape Pick(const Shape& values, const std::string& all, const std::string& some) {
  Shape picked;
  for (const char letter : some) picked.push_back(values[all.find(letter)]);
  return picked;
}

absl::StatusOr<Tensor> Rearranged(const Tensor& tensor, const std::string& from,
                                  const std::string& to) {
  Shape permutation;
  for (const char letter : to) permutation.push_back(static_cast<int64_t>(from.find(letter)));
  return Transposed(tensor, permutation);
}

// Returns the stride with which the axes `group` can be walked as one, if there is one. 0 if they
// are all of size 1.
std::optional<int64_t> StrideOf(const Tensor& tensor, const std::string& letters,
                                const std::string& group) {
  const Shape sizes = Pick(tensor.shape(), letters, group);
  const Shape strides = Pick(RowMajor(tensor.shape()).strides, letters, group);
  int64_t stride = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 1) continue;
    if (stride != 0 && stride != sizes[i] * strides[i]) return std::nullopt;
    stride = strides[i];
  }
  return stride;
}

// Transposes only if strides cannot describe the matrices where they lie.
absl::StatusOr<Matrices> AsMatrices(const Tensor& tensor, const std::string& letters,
                                    const std::array<std::string, 3>& groups) {
  const std::optional<int64_t> batch = StrideOf(tensor, letters, groups[0]);
  const std::optional<int64_t> row = StrideOf(tensor, letters, groups[1]);
  const std::optional<int64_t> column = StrideOf(tensor, letters, groups[2]);
  if (batch && row && column && (*row <= 1 || *column <= 1)) {
    return Matrices{tensor, *batch, *row, *column};
  }
  const std::string order = groups[0] + groups[1] + groups[2];
  ASSIGN_OR_RETURN(const Tensor arranged, Rearranged(tensor, letters, order));
  return AsMatrices(arranged, order, groups);
}

absl::Status Contract(const Contraction& c, bool allow_tf32, KernelContext& context) {
  const Tensor& a = context.input(0);
  const Tensor& b = context.input(1);
  if (a.rank() != std::ssize(c.left) || b.rank() != std::ssize(c.right) ||
      Pick(a.shape(), c.left, c.batch + c.summed) != Pick(b.shape(), c.right, c.batch + c.summed)) {
    return Decline();
  }
  const auto sizes = [&, all = Joined(a.shape(), b.shape())](const std::string& letters) {
    return Pick(all, c.left + c.right, letters);
  };
  const std::string order = c.batch + c.rows + c.columns;
  ASSIGN_OR_RETURN(const Matrices left, AsMatrices(a, c.left, {c.batch, c.rows, c.summed}));
  ASSIGN_OR_RETURN(const Matrices right, AsMatrices(b, c.right, {c.batch, c.summed, c.columns}));
  ASSIGN_OR_RETURN(const Tensor out, Tensor::Allocate(a.dtype(), sizes(order)));
  LaunchProduct({Product(sizes(c.batch)), Product(sizes(c.rows)), Product(sizes(c.summed)),
                 Product(sizes(c.columns))},
                left, right, {}, allow_tf32, out);
  return context.SetOutput(0, Rearranged(out, order, c.out));
}

absl::StatusOr<Compute> CreateEinsum(const KernelSetup& setup) {
  return [contraction = *Contraction::Parse(setup.node), allow_tf32 = setup.options.allow_tf32](
             KernelContext& context) { return Contract(contraction, allow_tf32, context); };
}

}  // namespace

void LaunchProduct(const ProductSizes& sizes, const Matrices& left, const Matrices& right,
                   const Epilogue& epilogue, bool allow_tf32, const Tensor& out) {
  Gemm gemm{{ArrayOf(out).type, allow_tf32, Narrow(sizes.columns), Narrow(sizes.rows),
             Narrow(sizes.depth), Narrow(sizes.batch), Describe(right, sizes.depth, sizes.columns),
             Describe(left, sizes.rows, sizes.depth)},
            AddressOf(right.tensor),
            AddressOf(left.tensor)};
  gemm.d = AddressOf(out);
  // The library's epilogues are for one matrix that is more than a vector.
  Epilogue left_over = epilogue;
  if (sizes.batch == 1 && sizes.depth > 1 && sizes.columns > 1) {
    gemm.bias = AddressOf(std::exchange(left_over.bias, {}));
    gemm.c = AddressOf(std::exchange(left_over.residual, {}));
    gemm.problem.applies_gelu_tanh = epilogue.activation.then == Function::kGeluTanh;
    if (gemm.problem.applies_gelu_tanh) left_over.activation = {};
  }
  const int64_t part_bytes = int64_t{Gemm::kMaxBatch} * BytesOf(gemm.problem.type);
  for (int64_t done = 0; done < sizes.batch; done += Gemm::kMaxBatch) {
    gemm.problem.batch = Narrow(std::min<int64_t>(sizes.batch - done, Gemm::kMaxBatch));
    DeviceContext::Current().Add(gemm);
    gemm.a += part_bytes * right.batch_stride;
    gemm.b += part_bytes * left.batch_stride;
    gemm.d += part_bytes * sizes.rows * sizes.columns;
  }
  left_over.ApplyTo(out);
}

void AddMatrixOps(DeviceOps& ops) {
  for (const char* const op : {"MatMul", "BatchMatMulV2", "_FusedMatMul", "_FusedBatchMatMul"}) {
    ops[op] = {[](const KernelSetup& setup) -> Compute { return MatMul(setup); }, FusedOps::Accepts,
               /*uses_library=*/true};
  }
  const auto is_contraction = [](const Node& node) { return Contraction::Parse(node).has_value(); };
  ops["Einsum"] = {CreateEinsum, is_contraction, /*uses_library=*/true};
}

}  // namespace graphtap::gpu
