#include "runtime/device/ops/statistics.h"

#include <cmath>

#include "runtime/device/ops/launch.h"

namespace graphtap::gpu {
namespace {

// In the last two, an element that is not finite counts as zero.
enum Moment : uint8_t { kNans, kInfinities, kLowest, kHighest, kMean, kSquares, kMomentCount };
using Moments = std::array<Tensor, kMomentCount>;

Statistics Interpret(const Moments& moments, int64_t size) {
  const auto at = [&](Moment which) -> double { return moments[which].values<float>()[0]; };
  Statistics all{std::llround(at(kNans)), std::llround(at(kInfinities))};
  if (at(kLowest) > at(kHighest)) return all;
  all.finite = std::max<int64_t>(size - all.nonfinite(), 1);
  all.min = at(kLowest);
  all.max = at(kHighest);
  const auto count = static_cast<double>(all.finite);
  all.mean = at(kMean) * static_cast<double>(size) / count;
  all.squares = std::max(at(kSquares) - count * std::pow(all.mean - at(kMean), 2), 0.0);
  return all;
}

}  // namespace

absl::StatusOr<PendingStatistics> FetchStatistics(const Tensor& tensor, const Node& node) {
  if (tensor.size() == 0) return [] { return Statistics(); };
  DeviceContext& device_context = DeviceContext::Current();
  device_context.KeepAlive(tensor);
  constexpr std::array<Reduction, kSquares> kReductions = {
      {{Function::kAdd, Function::kIsNan},
       {Function::kAdd, Function::kIsInf},
       {Function::kMin, Function::kFiniteOrHighest},
       {Function::kMax, Function::kFiniteOrLowest},
       {Function::kAdd, Function::kFiniteOrZero, /*is_mean=*/true}}};
  Moments moments;
  for (size_t i = 0; i < kReductions.size(); ++i) {
    ASSIGN_OR_RETURN(moments[i], ReducedToScalar(kReductions[i], tensor, DType::kFloat));
  }
  ASSIGN_OR_RETURN(const Tensor squares, Tensor::Allocate(DType::kFloat, tensor.shape()));
  MapInto({Function::kSquaredDifference, Function::kFiniteOrZero}, {tensor, moments[kMean]},
          squares);
  ASSIGN_OR_RETURN(moments[kSquares], ReducedToScalar({}, squares, DType::kFloat));
  for (Tensor& moment : moments) {
    ASSIGN_OR_RETURN(moment, device_context.Fetch(moment, &node));
  }
  return [moments, size = tensor.size()] { return Interpret(moments, size); };
}

absl::StatusOr<Tensor> FetchIsAllFinite(const Tensor& tensor, const Node& node) {
  DeviceContext::Current().KeepAlive(tensor);
  ASSIGN_OR_RETURN(const Tensor is_finite,
                   ReducedToScalar({Function::kMin, Function::kIsFinite}, tensor, DType::kBool));
  return DeviceContext::Current().Fetch(is_finite, &node);
}

}  // namespace graphtap::gpu
