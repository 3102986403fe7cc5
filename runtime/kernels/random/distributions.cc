#include "runtime/kernels/random/distributions.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

constexpr Types<int32_t, int64_t, uint32_t, uint64_t> kWordTypes;

// Returns the low bits of a word or two, as the fraction of a T.
template <typename T>
Widened<T> NextUniform(Philox& bits) {
  if constexpr (std::is_same_v<T, double>) {
    constexpr uint64_t kScale = uint64_t{1} << 52;
    return static_cast<double>(std::rotl(bits.Next64(), 32) % kScale) / kScale;
  } else {
    constexpr uint32_t kScale = 1 << (!kIsShortFloat<T> ? 23 : std::is_same_v<T, Half> ? 10 : 7);
    return static_cast<float>(bits.Next32() % kScale) / kScale;
  }
}

// The Box-Muller transform.
template <typename T>
std::array<T, 2> NextNormals(Philox& bits) {
  const T radius = std::sqrt(-2 * std::log(std::max(NextUniform<T>(bits), T(1e-7))));
  const auto angle = static_cast<T>(2 * std::numbers::pi * NextUniform<T>(bits));
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

// Passes over values that are `limit` or more from zero.
template <typename T>
void FillNormalsWithin(Philox bits, Widened<T> limit, std::span<T> values) {
  for (size_t i = 0; i < values.size();) {
    for (const Widened<T> normal : NextNormals<Widened<T>>(bits)) {
      if (i < values.size() && std::abs(normal) < limit) values[i++] = static_cast<T>(normal);
    }
  }
}

template <typename T>
std::make_unsigned_t<T> NextWord(Philox& bits) {
  return sizeof(T) == sizeof(uint32_t) ? bits.Next32() : bits.Next64();
}

absl::Status Fill(auto types, Tensor& tensor, const auto& fill) {
  const bool is_known =
      Dispatch(types, tensor.dtype(), [&]<typename T>() { fill(tensor.mutable_values<T>()); });
  return is_known ? absl::OkStatus() : NoKernelFor(tensor.dtype());
}

}  // namespace

absl::Status FillUniform(Philox bits, Tensor& tensor) {
  return Fill(kFloatTypes, tensor, [&]<typename T>(std::span<T> values) {
    for (T& value : values) value = static_cast<T>(NextUniform<T>(bits));
  });
}

absl::Status FillNormal(Philox bits, Tensor& tensor) {
  return Fill(kFloatTypes, tensor, [&](auto values) { FillNormalsWithin(bits, INFINITY, values); });
}

absl::Status FillTruncatedNormal(Philox bits, Tensor& tensor) {
  return Fill(kFloatTypes, tensor, [&]<typename T>(std::span<T> values) {
    // Each group starts afresh, with 256 words set aside for each of its values.
    constexpr size_t kGroup = std::is_same_v<T, double> ? 2 : 4;
    for (size_t i = 0; i < values.size(); i += kGroup) {
      FillNormalsWithin(bits.Skipping(i * 64), 2,
                        values.subspan(i, std::min(kGroup, values.size() - i)));
    }
  });
}

absl::Status FillAnyIntegers(Philox bits, Tensor& tensor) {
  return Fill(kWordTypes, tensor, [&]<typename T>(std::span<T> values) {
    for (T& value : values) value = static_cast<T>(NextWord<T>(bits));
  });
}

absl::Status FillIntegers(Philox bits, const Tensor& low, const Tensor& high, Tensor& tensor) {
  RETURN_IF_ERROR(CheckRank(low, 0, "minval"));
  RETURN_IF_ERROR(CheckRank(high, 0, "maxval"));
  absl::Status status;
  RETURN_IF_ERROR(Fill(kWordTypes, tensor, [&]<typename T>(std::span<T> values) {
    const T min = low.values<T>()[0];
    const T max = high.values<T>()[0];
    if (min >= max && !values.empty()) {
      status = InvalidArgument("Need minval < maxval, got ", min, " >= ", max);
      return;
    }
    const auto first = static_cast<std::make_unsigned_t<T>>(min);
    for (T& value : values) value = static_cast<T>(first + NextWord<T>(bits) % (max - first));
  }));
  return status;
}

absl::StatusOr<Tensor> ShuffleRows(Philox bits, const Tensor& tensor) {
  if (tensor.size() <= 1) return tensor;
  const int64_t rows = tensor.dim(0);
  const int64_t width = tensor.size() / rows;
  ASSIGN_OR_RETURN(Tensor permutation, Tensor::Allocate(DType::kInt64, {rows}));
  const std::span<int64_t> order = permutation.mutable_values<int64_t>();
  std::iota(order.begin(), order.end(), 0);
  ASSIGN_OR_RETURN(Tensor shuffled, Tensor::Allocate(tensor.dtype(), tensor.shape()));
  for (int64_t row = 0; row < rows; ++row) {
    std::swap(order[row], order[row + bits.Next32() % (rows - row)]);
    CopyElements(tensor, order[row] * width, shuffled, row * width, width);
  }
  return shuffled;
}

absl::StatusOr<Tensor> DrawClasses(Philox bits, const Tensor& logits, int64_t count) {
  if (!IsOneOf(kRealTypes, logits.dtype())) return NoKernelFor(logits.dtype());
  const int64_t classes = logits.dim(1);
  if (classes == 0) return InvalidArgument("num_classes should be positive, got 0");
  ASSIGN_OR_RETURN(const Tensor wide, CastTo(logits, DType::kDouble));
  ASSIGN_OR_RETURN(Tensor drawn, Tensor::Allocate(DType::kInt64, {logits.dim(0), count}));
  ASSIGN_OR_RETURN(Tensor scratch, Tensor::Allocate(DType::kDouble, {classes}));
  const std::span<double> running_sums = scratch.mutable_values<double>();
  for (int64_t row = 0; row < logits.dim(0); ++row) {
    const auto values = wide.values<double>().subspan(row * classes, classes);
    double largest = std::numeric_limits<double>::lowest();
    for (const double logit : values) {
      if (std::isfinite(logit)) largest = std::max(largest, logit);
    }
    double sum = 0;
    for (int64_t i = 0; i < classes; ++i) {
      if (std::isfinite(values[i])) sum += std::exp(values[i] - largest);
      running_sums[i] = sum;
    }
    for (int64_t& pick : drawn.mutable_values<int64_t>().subspan(row * count, count)) {
      pick = std::ranges::upper_bound(running_sums, NextUniform<double>(bits) * sum) -
             running_sums.begin();
    }
  }
  return drawn;
}

}  // namespace graphtap
