#include "runtime/cpu/eigen_gemm.h"

#include <Eigen/Core>

#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

template <typename T, int kRightOrder>
void MultiplyMatrices(const T* left_values, const T* right_values, const MatrixBlock& block,
                      T* out_values) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using RightMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, kRightOrder>;
  const Eigen::Map<const Matrix> left(left_values, block.rows, block.depth);
  const Eigen::Map<const RightMatrix> right(right_values, block.depth, block.columns);
  Eigen::Map<Matrix> out(out_values, block.rows, block.columns);
  out.noalias() = left * right;
  if constexpr (!std::is_integral_v<T>) {
    // Eigen adds in an order of its own, and multiplies each sum by one. Either can turn an
    // infinity into NaN, so a result that is not finite is worked out again by the definition.
    for (int64_t row = 0; row < block.rows; ++row) {
      for (int64_t column = 0; column < block.columns; ++column) {
        T& sum = out(row, column);
        if (std::isfinite(std::real(sum)) && std::isfinite(std::imag(sum))) continue;
        sum = 0;
        for (int64_t k = 0; k < block.depth; ++k) sum += left(row, k) * right(k, column);
      }
    }
  }
}

}  // namespace

bool MultiplyWithEigen(const Tensor& left, const Tensor& right, const MatrixBlock& block,
                       Tensor& out) try {
  constexpr Types<double, int64_t, std::complex<float>, std::complex<double>> kTypes;
  Dispatch(kTypes, out.dtype(), [&]<typename Stored>() {
    // Signed overflow is undefined. Unsigned arithmetic wraps, and gives the same bits.
    using T = std::conditional_t<std::is_integral_v<Stored>, uint64_t, Stored>;
    const auto multiply = block.transpose_right ? MultiplyMatrices<T, Eigen::ColMajor>
                                                : MultiplyMatrices<T, Eigen::RowMajor>;
    multiply(reinterpret_cast<const T*>(left.data()) + block.left_offset,
             reinterpret_cast<const T*>(right.data()) + block.right_offset, block,
             reinterpret_cast<T*>(out.mutable_data()) + block.out_offset);
  });
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace graphtap
