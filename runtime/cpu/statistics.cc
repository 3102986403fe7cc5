#include "runtime/cpu/statistics.h"

#include <cmath>
#include <cstring>

#include <absl/container/fixed_array.h>
#include <absl/strings/str_cat.h>

#include "runtime/cpu/scan.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// A number is not finite if every bit of its exponent is set. The loop has no exit, so that the
// compiler vectorises it.
template <typename Bits>
bool AreExponentsFinite(std::span<const char> bytes, Bits exponent) {
  Bits is_full = 0;
  for (size_t at = 0; at < bytes.size(); at += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, &bytes[at], sizeof(Bits));
    is_full |= static_cast<Bits>((bits & exponent) == exponent);
  }
  return is_full == 0;
}

bool AreAllFloatsFinite(std::span<const char> bytes, int threads) {
  // For a score or two, the call into the vector code would cost ten times as much as this.
  constexpr size_t kMostBytesToScanInline = 64;
  if (bytes.size() <= kMostBytesToScanInline)
    return AreExponentsFinite<uint32_t>(bytes, 0x7f80'0000);
  const auto* const values = reinterpret_cast<const float*>(bytes.data());
  const auto count = static_cast<int64_t>(bytes.size() / sizeof(float));
  std::atomic<bool> is_finite = true;
  ThreadGroup(threads, count / 2).ParallelFor(count, [&](int64_t begin, int64_t end) {
    if (!AreFloatsFinite(values + begin, end - begin)) is_finite = false;
  });
  return is_finite;
}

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
  switch (tensor.dtype()) {
    case DType::kFloat:
    case DType::kComplex64:
      return AreAllFloatsFinite(tensor.bytes(), threads);
    case DType::kDouble:
    case DType::kComplex128:
      return AreExponentsFinite<uint64_t>(tensor.bytes(), 0x7ff0'0000'0000'0000);
    case DType::kHalf:
      return AreExponentsFinite<uint16_t>(tensor.bytes(), 0x7c00);
    case DType::kBfloat16:
      return AreExponentsFinite<uint16_t>(tensor.bytes(), 0x7f80);
    default:
      return true;
  }
}

}  // namespace graphtap
