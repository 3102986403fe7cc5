#include "runtime/kernels/math/column_totals.h"

#include "base/status.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/cpu/vector_math.h"
#include "runtime/tensor/copy.h"

namespace graphtap {

absl::StatusOr<Tensor> TotalColumns(const Tensor& x, const float* centres, int threads) {
  constexpr int64_t kRowsInBlock = 32;
  const int64_t rows = x.dim(1);
  const int64_t columns = x.dim(2);
  const int64_t blocks = (rows + kRowsInBlock - 1) / kRowsInBlock;
  ASSIGN_OR_RETURN(Tensor parts, Tensor::Allocate(DType::kFloat, {x.dim(0) * blocks, columns}));
  ASSIGN_OR_RETURN(Tensor totals, Zeros(DType::kDouble, {x.dim(0), columns}));
  float* const sums = parts.mutable_values<float>().data();
  ThreadGroup(threads, x.size() / 2).ParallelFor(parts.dim(0), [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t image = part / blocks;
      const int64_t first = part % blocks * kRowsInBlock;
      SumFloatColumns(x.values<float>().data() + (image * rows + first) * columns,
                      std::min(kRowsInBlock, rows - first), columns,
                      centres == nullptr ? nullptr : centres + image * columns,
                      sums + part * columns);
    }
  });
  for (int64_t part = 0; part < parts.dim(0); ++part) {
    AccumulateFloats(sums + part * columns,
                     totals.mutable_values<double>().data() + part / blocks * columns, columns);
  }
  return totals;
}

}  // namespace graphtap
