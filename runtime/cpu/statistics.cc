#include "runtime/cpu/statistics.h"

#include <cmath>

#include <absl/container/fixed_array.h>
#include <absl/strings/str_cat.h>

#include "runtime/cpu/scan.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// A chunk of this size stays in the first-level cache for the second pass.
constexpr int64_t kChunkElements = 4096;

template <typename T>
double AsNumber(const T& value) {
  if constexpr (kIsComplex<T>) {
    return std::isnan(value.imag()) || std::isnan(value.real()) ? NAN : std::abs(value);
  } else {
    return static_cast<double>(Widen(value));
  }
}

template <typename T>
Statistics OfChunk(std::span<const T> values) {
  const auto count = std::ssize(values);
  if constexpr (std::is_same_v<T, float>) {
    const FloatSpread spread = MeasureFloats(values.data(), count);
    if (std::isfinite(spread.squares))
      return {0, 0, count, spread.min, spread.max, spread.mean, spread.squares};
  }
  Statistics all;
  for (const T& value : values) {
    const double number = AsNumber(value);
    if (std::isnan(number)) {
      ++all.nans;
      continue;
    }
    if (std::isinf(number)) {
      ++all.infinities;
      continue;
    }
    all.min = std::min(all.min, number);
    all.max = std::max(all.max, number);
    const double distance = number - all.mean;
    ++all.finite;
    all.mean += distance / static_cast<double>(all.finite);
    all.squares += distance * (number - all.mean);
  }
  return all;
}

}  // namespace

Statistics Statistics::Of(const Tensor& tensor, int threads) {
  const ThreadGroup workers(threads, tensor.size() / 2);
  absl::FixedArray<Statistics, 8> shares(workers.size());
  Dispatch(kNumberTypes + kBoolType, StorageType(tensor.dtype()), [&]<typename T>() {
    const std::span<const T> values = tensor.values<T>();
    workers.ParallelForWithThreadIndex(
        tensor.size(), [&](int64_t begin, int64_t end, int thread_index) {
          Statistics share;
          for (int64_t at = begin; at < end; at += kChunkElements)
            share.Merge(OfChunk(values.subspan(at, std::min(kChunkElements, end - at))));
          shares[thread_index] = share;
        });
  });
  Statistics all;
  for (const Statistics& share : shares) all.Merge(share);
  return all;
}

void Statistics::Merge(const Statistics& other) {
  nans += other.nans;
  infinities += other.infinities;
  if (other.finite == 0) return;
  const double distance = other.mean - mean;
  const double share =
      static_cast<double>(other.finite) / static_cast<double>(finite + other.finite);
  squares += other.squares + static_cast<double>(finite) * share * distance * distance;
  mean += distance * share;
  finite += other.finite;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

double Statistics::deviation() const { return std::sqrt(squares / static_cast<double>(finite)); }

std::string Statistics::ToString() const {
  std::string text;
  const auto add = [&](const auto&... pieces) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", pieces...);
  };
  if (finite > 0 && min == max) add(finite > 1 ? "all " : "", min);
  if (min < max) add("min ", min, ", max ", max, ", mean ", mean, ", std ", deviation());
  if (nans > 0) add(nans, " NaN");
  if (infinities > 0) add(infinities, " Inf");
  return text.empty() ? "no numbers" : text;
}

bool IsAllFinite(const Tensor& tensor, int threads) {
  if (tensor.dtype() != DType::kFloat) return Statistics::Of(tensor, threads).nonfinite() == 0;
  const float* const values = tensor.values<float>().data();
  std::atomic<bool> is_finite = true;
  ThreadGroup(threads, tensor.size() / 2)
      .ParallelFor(tensor.size(), [&](int64_t begin, int64_t end) {
        if (!AreFloatsFinite(values + begin, end - begin)) is_finite = false;
      });
  return is_finite;
}

}  // namespace graphtap
