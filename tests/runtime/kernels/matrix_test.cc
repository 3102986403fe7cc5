// Products of the dtypes other than float, whose vector code vector_test.cc covers.

#include "tests/runtime/random_tensors.h"

namespace graphtap {
namespace {

template <typename T>
Tensor MatrixOf(int64_t rows, int64_t columns, T value) {
  Tensor matrix = Must(Tensor::Allocate(kDTypeOf<T>, {rows, columns}));
  std::ranges::fill(matrix.mutable_values<T>(), value);
  return matrix;
}

template <typename T>
std::vector<T> ElementsOf(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

TEST(MatrixOpsTest, IntegerProductsWrapAround) {
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  for (const bool transpose : {false, true}) {
    const Tensor product =
        Evaluate("MatMul", {MatrixOf(33, 33, kLargest), MatrixOf<int64_t>(33, 33, 2)},
                 {{"transpose_b", transpose}});
    EXPECT_THAT(ElementsOf<int64_t>(product), testing::Each(-66));
  }
}

TEST(MatrixOpsTest, HalvesAreAddedUpAsFloats) {
  // A sum of halves would stop growing at 2048.
  const Tensor product =
      Evaluate("MatMul", {MatrixOf(1, 4096, Half(1)), MatrixOf(4096, 1, Half(1))});
  EXPECT_EQ(static_cast<float>(product.values<Half>()[0]), 4096);
}

TEST(MatrixOpsTest, ZeroTimesInfinityIsNanOnlyInItsOwnRow) {
  Tensor left = MatrixOf(20, 20, 1.0);
  left.mutable_values<double>()[0] = HUGE_VAL;
  const Tensor product = Evaluate("MatMul", {left, MatrixOf(20, 20, 0.0)});
  for (int64_t i = 0; i < product.size(); ++i) {
    EXPECT_EQ(std::isnan(product.values<double>()[i]), i < 20) << "at " << i;
  }
}

TEST(MatrixOpsTest, AComplexOverflowIsInfiniteAndNotNan) {
  using Complex = std::complex<float>;
  const Tensor large = MatrixOf(20, 20, Complex(1e30F));
  const Tensor product = Evaluate("MatMul", {large, large});
  EXPECT_THAT(ElementsOf<Complex>(product), testing::Each(Complex(HUGE_VALF)));
}

TEST(MatrixOpsTest, ComplexBatchesBroadcastAsRealOnesDo) {
  const Tensor left = RandomFloats({2, 1, 37, 9});
  const Tensor right = RandomFloats({3, 21, 9});
  for (const DType dtype : {DType::kComplex64, DType::kComplex128}) {
    ExpectNear(Evaluate("BatchMatMulV2", {Must(CastTo(left, dtype)), Must(CastTo(right, dtype))},
                        {{"adj_y", true}}),
               Evaluate("BatchMatMulV2", {left, right}, {{"adj_y", true}}));
  }
}

}  // namespace
}  // namespace graphtap
