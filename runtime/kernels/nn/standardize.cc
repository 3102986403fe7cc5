#include "runtime/kernels/nn/standardize.h"

#include <numeric>

#include "base/status.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/kernels/math/column_totals.h"
#include "runtime/plan/step.h"

namespace graphtap {

Formula Standardizer::Over(const Tensor& x, const Shape& axes) const {
  const Formula centred = Formula(x) - Formula(x).Mean(axes);
  return centred * (((centred * centred).Mean(axes) + epsilon).Rsqrt() * scale) + offset;
}

absl::Status Standardizer::InGroups(KernelContext& context) const {
  const Tensor& x = context.input(0);
  const int threads = context.step().threads();
  const int64_t channels = x.dim(-1);
  const int64_t count = x.dim(0) * channels;
  const int64_t pixels = x.size() / count;
  const int64_t group_size = channels / scale.size();
  ASSIGN_OR_RETURN(Tensor scratch, Tensor::Allocate(DType::kFloat, {3, count}));
  float* const means = scratch.mutable_values<float>().data();
  float* const factors = means + count;
  float* const terms = factors + count;

  // Gives each channel the average over its group.
  const auto average = [&](const float* centres, float* averages) -> absl::Status {
    ASSIGN_OR_RETURN(const Tensor totals,
                     TotalColumns(x.Reshaped({x.dim(0), pixels, channels}), centres, threads));
    for (int64_t i = 0; i < count; i += group_size) {
      const auto group = totals.values<double>().subspan(i, group_size);
      const auto total = static_cast<float>(std::reduce(group.begin(), group.end()));
      std::fill_n(averages + i, group_size, total / static_cast<float>(pixels * group_size));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(average(nullptr, means));
  RETURN_IF_ERROR(average(means, factors));
  for (int64_t i = 0; i < count; ++i) {
    factors[i] = scale.values<float>()[i % channels / group_size] / std::sqrt(factors[i] + epsilon);
    terms[i] = offset.values<float>()[i % channels / group_size];
  }

  ASSIGN_OR_RETURN(Tensor* const out, context.ReuseInputOrAllocate(x.shape()));
  ThreadGroup(threads, x.size() / 2).ParallelFor(x.dim(0) * pixels, [&](int64_t row, int64_t end) {
    while (row < end) {
      const int64_t rows = std::min(end - row, pixels - row % pixels);
      const int64_t at = row / pixels * channels;
      StandardizeColumns(x.values<float>().data() + row * channels, means + at, factors + at,
                         terms + at, out->mutable_values<float>().data() + row * channels, rows,
                         channels);
      row += rows;
    }
  });
  return absl::OkStatus();
}

}  // namespace graphtap
