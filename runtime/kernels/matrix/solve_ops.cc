// Inverses, determinants and linear systems of batches of real matrices. Those in a model's input
// side are small, so plain loops over doubles serve, and spare the program Eigen's decompositions.

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// One matrix in a batch of doubles.
class MatrixRows {
 public:
  MatrixRows(Tensor& batch, int64_t index)
      : height_(batch.dim(-2)),
        width_(batch.dim(-1)),
        values_(batch.mutable_values<double>().subspan(index * height_ * width_)) {}

  int64_t height() const { return height_; }
  std::span<double> operator[](int64_t row) const { return values_.subspan(row * width_, width_); }

  void Swap(int64_t a, int64_t b) const { std::ranges::swap_ranges((*this)[a], (*this)[b]); }

  // Takes a multiple of row `from` off row `to`, from one column on.
  void Subtract(double factor, int64_t from, int64_t to, int64_t first_column = 0) const {
    for (int64_t i = first_column; i < width_; ++i) (*this)[to][i] -= factor * (*this)[from][i];
  }

 private:
  const int64_t height_;
  const int64_t width_;
  const std::span<double> values_;
};

// Returns the matrices as doubles that the caller may change.
absl::StatusOr<Tensor> WorkingCopy(const Tensor& matrices, bool is_transposed = false) {
  if (!IsOneOf(kFloatTypes, matrices.dtype())) return NoKernelFor(matrices.dtype());
  RETURN_IF_ERROR(CheckMinRank(matrices, 2, "a matrix"));
  ASSIGN_OR_RETURN(const Tensor wide, CastTo(matrices, DType::kDouble));
  View view = RowMajor(wide.shape());
  if (is_transposed) std::swap(view.strides[wide.rank() - 2], view.strides.back());
  return Extracted(wide, view, wide.shape());
}

absl::StatusOr<Tensor> SquareCopy(const Tensor& matrices, bool is_transposed = false) {
  if (matrices.rank() >= 2 && matrices.dim(-2) != matrices.dim(-1)) {
    return InvalidArgument("the matrices must be square, not ", ShapeText(matrices.shape()));
  }
  return WorkingCopy(matrices, is_transposed);
}

Shape BatchAxes(const Tensor& matrices) { return Dims(matrices.shape(), 0, matrices.rank() - 2); }

// Returns how many matrices there are, but 0 if they are empty.
int64_t CountMatrices(const Tensor& matrices) {
  return matrices.size() == 0 ? 0 : Product(BatchAxes(matrices));
}

absl::Status SetNarrowed(KernelContext& context, int output, const Tensor& wide) {
  return context.SetOutput(output, CastTo(wide, context.node().outputs[output].dtype));
}

// Makes the upper triangle of `a` that of Gaussian elimination with partial pivoting, and treats
// the rows of `b` alike. Returns the sign of the rows' permutation, or 0 if `a` is singular.
absl::StatusOr<double> Eliminate(const KernelContext& context, const MatrixRows& a,
                                 const MatrixRows* b) {
  double sign = 1;
  for (int64_t k = 0; k < a.height(); ++k) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    int64_t pivot = k;
    for (int64_t row = k + 1; row < a.height(); ++row) {
      if (std::abs(a[row][k]) > std::abs(a[pivot][k]) || std::isnan(a[row][k])) pivot = row;
    }
    if (a[pivot][k] == 0) return 0;
    if (pivot != k) {
      sign = -sign;
      a.Swap(pivot, k);
      if (b != nullptr) b->Swap(pivot, k);
    }
    for (int64_t row = k + 1; row < a.height(); ++row) {
      const double factor = a[row][k] / a[k][k];
      a.Subtract(factor, k, row, k + 1);
      if (b != nullptr) b->Subtract(factor, k, row);
    }
  }
  return sign;
}

// Replaces `b` with the solution for one triangle of `a`.
absl::Status Substitute(const KernelContext& context, const MatrixRows& a, bool is_lower,
                        const MatrixRows& b) {
  const auto nth = [&](int64_t step) { return is_lower ? step : a.height() - 1 - step; };
  for (int64_t step = 0; step < a.height(); ++step) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    const int64_t row = nth(step);
    for (int64_t done = 0; done < step; ++done) b.Subtract(a[row][nth(done)], nth(done), row);
    for (double& value : b[row]) value /= a[row][row];
  }
  return absl::OkStatus();
}

absl::Status SetSolutions(KernelContext& context, Tensor& matrices, Tensor& sides) {
  for (int64_t i = 0; i < CountMatrices(sides); ++i) {
    const MatrixRows a(matrices, i);
    const MatrixRows b(sides, i);
    ASSIGN_OR_RETURN(const double sign, Eliminate(context, a, &b));
    if (sign == 0) return InvalidArgument("Input is not invertible: matrix ", i, " is singular");
    RETURN_IF_ERROR(Substitute(context, a, false, b));
  }
  return SetNarrowed(context, 0, sides);
}

absl::Status MatrixInverse(KernelContext& context, bool is_adjoint) {
  ASSIGN_OR_RETURN(Tensor matrices, SquareCopy(context.input(0), is_adjoint));
  ASSIGN_OR_RETURN(Tensor identities, Zeros(DType::kDouble, matrices.shape()));
  const int64_t size = matrices.dim(-1);
  for (int64_t row = 0; row * size < identities.size(); ++row) {
    identities.mutable_values<double>()[row * size + row % size] = 1;
  }
  return SetSolutions(context, matrices, identities);
}

absl::Status Unsolvable(const Tensor& matrices, const Tensor& sides) {
  return InvalidArgument("matrices of shape ", ShapeText(matrices.shape()),
                         " do not suit right-hand sides of shape ", ShapeText(sides.shape()));
}

absl::Status MatrixSolve(KernelContext& context, bool is_adjoint) {
  ASSIGN_OR_RETURN(Tensor matrices, SquareCopy(context.input(0), is_adjoint));
  ASSIGN_OR_RETURN(Tensor sides, WorkingCopy(context.input(1)));
  if (BatchAxes(matrices) != BatchAxes(sides) || matrices.dim(-2) != sides.dim(-2)) {
    return Unsolvable(matrices, sides);
  }
  return SetSolutions(context, matrices, sides);
}

absl::Status MatrixTriangularSolve(KernelContext& context, bool is_lower, bool is_adjoint) {
  ASSIGN_OR_RETURN(Tensor matrices, SquareCopy(context.input(0), is_adjoint));
  ASSIGN_OR_RETURN(Tensor sides, WorkingCopy(context.input(1)));
  const std::optional<Shape> batch = BroadcastShape(BatchAxes(matrices), BatchAxes(sides));
  if (!batch || matrices.dim(-2) != sides.dim(-2)) return Unsolvable(matrices, sides);
  for (Tensor* const tensor : {&matrices, &sides}) {
    const Shape shape = Joined(*batch, {tensor->dim(-2), tensor->dim(-1)});
    RETURN_IF_ERROR(CountElements(shape).status());
    ASSIGN_OR_RETURN(*tensor, Broadcasted(*tensor, shape));
  }
  for (int64_t i = 0; i < CountMatrices(sides); ++i) {
    RETURN_IF_ERROR(Substitute(context, {matrices, i}, is_lower != is_adjoint, {sides, i}));
  }
  return SetNarrowed(context, 0, sides);
}

// With two outputs, they are the sign and the logarithm of the magnitude.
absl::Status MatrixDeterminant(KernelContext& context) {
  ASSIGN_OR_RETURN(Tensor matrices, SquareCopy(context.input(0)));
  ASSIGN_OR_RETURN(Tensor firsts, Tensor::Allocate(DType::kDouble, BatchAxes(matrices)));
  ASSIGN_OR_RETURN(Tensor logs, Tensor::Allocate(DType::kDouble, BatchAxes(matrices)));
  const bool is_split = context.node().outputs.size() == 2;
  for (int64_t i = 0; i < logs.size(); ++i) {
    const MatrixRows a(matrices, i);
    ASSIGN_OR_RETURN(double first, Eliminate(context, a, nullptr));
    double log = std::log(std::abs(first));
    for (int64_t k = 0; k < a.height(); ++k) {
      first *= is_split ? std::copysign(1.0, a[k][k]) : a[k][k];
      log += std::log(std::abs(a[k][k]));
    }
    firsts.mutable_values<double>()[i] = first;
    logs.mutable_values<double>()[i] = log;
  }
  if (is_split) RETURN_IF_ERROR(SetNarrowed(context, 1, logs));
  return SetNarrowed(context, 0, firsts);
}

// Replaces `a` with its lower factor. Returns false if it is not positive definite.
absl::StatusOr<bool> FactorSymmetric(const KernelContext& context, const MatrixRows& a) {
  for (int64_t row = 0; row < a.height(); ++row) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    for (int64_t column = 0; column <= row; ++column) {
      double rest = a[row][column];
      for (int64_t k = 0; k < column; ++k) rest -= a[row][k] * a[column][k];
      if (column == row && rest <= 0) return false;
      a[row][column] = column == row ? std::sqrt(rest) : rest / a[column][column];
    }
  }
  return true;
}

// As in TensorFlow, a matrix that has no factor gives NaNs.
absl::Status Cholesky(KernelContext& context) {
  ASSIGN_OR_RETURN(Tensor matrices, SquareCopy(context.input(0)));
  for (int64_t i = 0; i < CountMatrices(matrices); ++i) {
    const MatrixRows a(matrices, i);
    ASSIGN_OR_RETURN(const bool has_factor, FactorSymmetric(context, a));
    for (int64_t row = 0; row < a.height(); ++row) {
      if (!has_factor) std::ranges::fill(a[row], NAN);
      std::ranges::fill(a[row].subspan(row + 1), 0);
    }
  }
  return SetNarrowed(context, 0, matrices);
}

}  // namespace

void RegisterSolveOps(Registry& registry) {
  registry.Add(PureOp("MatrixInverse(input: T) -> (output: T); adjoint=false").NeedsRealInputs(),
               WithAttrs(MatrixInverse, "adjoint"));
  registry.Add(
      PureOp("MatrixSolve(matrix: T, rhs: T) -> (output: T); adjoint=false").NeedsRealInputs(),
      WithAttrs(MatrixSolve, "adjoint"));
  registry.Add(
      PureOp("MatrixTriangularSolve(matrix: T, rhs: T) -> (output: T); lower=true, adjoint=false"),
      WithAttrs(MatrixTriangularSolve, "lower", "adjoint"));
  registry.Add(PureOp("MatrixDeterminant(input: T) -> (output: T)"), Stateless(MatrixDeterminant));
  registry.Add(PureOp("LogMatrixDeterminant(input: T) -> (sign: T, log_abs_determinant: T)"),
               Stateless(MatrixDeterminant));
  registry.Add(PureOp("Cholesky(input: T) -> (output: T)"), Stateless(Cholesky));
}

}  // namespace graphtap
