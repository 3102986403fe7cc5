#include "recorder/comparison/difference.h"

#include <cmath>

#include <absl/strings/str_cat.h>

#include "graphtap/runtime/taps.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

bool HasFloats(const Tensor& tensor) {
  return IsOneOf(kFloatTypes + kComplexTypes, tensor.dtype());
}

bool HasShortFloats(const Tensor& tensor) {
  return tensor.dtype() == DType::kHalf || tensor.dtype() == DType::kBfloat16;
}

// A complex number gives two.
std::vector<double> FloatsOf(const Tensor& tensor) {
  std::vector<double> numbers;
  numbers.reserve(tensor.size());
  Dispatch(kFloatTypes + kComplexTypes, tensor.dtype(), [&]<typename T>() {
    for (const T& value : tensor.values<T>()) {
      if constexpr (kIsComplex<T>) {
        numbers.insert(numbers.end(), {value.real(), value.imag()});
      } else {
        numbers.push_back(Widen(value));
      }
    }
  });
  return numbers;
}

void CompareFloats(std::span<const double> before, std::span<const double> now, size_t parts,
                   double relative, double absolute, TensorDifference& found) {
  double scale = 0;
  for (const double x : before) scale = std::isfinite(x) ? std::max(scale, std::abs(x)) : scale;
  size_t last_differing = SIZE_MAX;
  for (size_t i = 0; i < before.size(); ++i) {
    const double x = before[i];
    const double y = now[i];
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    if (std::isfinite(x) && std::isfinite(y)) {
      const double error = std::min(std::abs(x - y), std::numeric_limits<double>::max());
      const double size = std::abs(x) + scale / 10;
      found.error = std::max(found.error, error);
      found.relative_error =
          std::max(found.relative_error, size > 0 ? std::min(error / size, 1e300) : 1);
      if (error <= absolute + relative * size) continue;
    }
    found.has_new_nonfinite |= std::isfinite(x) && !std::isfinite(y);
    if (std::exchange(last_differing, i / parts) != i / parts) ++found.differing_elements;
  }
}

void CompareTopClasses(std::span<const double> before, std::span<const double> now, size_t classes,
                       TensorDifference& found) {
  const auto top_of = [](std::span<const double> row) {
    return std::ranges::max_element(row) - row.begin();
  };
  for (size_t start = 0; start < before.size(); start += classes) {
    ++found.rows;
    if (top_of(before.subspan(start, classes)) != top_of(now.subspan(start, classes)))
      ++found.changed_top_classes;
  }
}

void CompareExactly(const Tensor& before, const Tensor& now, TensorDifference& found) {
  Dispatch(kIntegerTypes + kBoolType + kStringType, StorageType(before.dtype()), [&]<typename T>() {
    const std::span<const T> x = before.values<T>();
    const std::span<const T> y = now.values<T>();
    for (size_t i = 0; i < x.size(); ++i) {
      if (x[i] == y[i]) continue;
      ++found.differing_elements;
      found.relative_error = 1;
      found.error = std::max(found.error, 1.0);
      if constexpr (std::is_integral_v<T>)
        found.error =
            std::max(found.error, std::abs(static_cast<double>(x[i]) - static_cast<double>(y[i])));
    }
  });
}

}  // namespace

TensorDifference TensorDifference::Of(const Tensor& before, const Tensor& now,
                                      const Tolerance& tolerance) {
  const bool are_reals = IsOneOf(kFloatTypes, before.dtype()) && IsOneOf(kFloatTypes, now.dtype());
  TensorDifference found;
  if (before.shape() != now.shape() || (before.dtype() != now.dtype() && !are_reals))
    return {.is_comparable = false, .relative_error = 1};
  if (!HasFloats(before)) {
    CompareExactly(before, now, found);
    return found;
  }
  const std::vector<double> x = FloatsOf(before);
  const std::vector<double> y = FloatsOf(now);
  const double usual = HasShortFloats(before) || HasShortFloats(now) ? Tolerance::kFor16Bits : 1e-4;
  CompareFloats(x, y, are_reals ? 1 : 2, tolerance.relative.value_or(usual), tolerance.absolute,
                found);
  // A vector is more often a batch of scores than the classes of one row.
  if (are_reals && before.rank() > 1 && before.dim(-1) > 1)
    CompareTopClasses(x, y, before.dim(-1), found);
  return found;
}

std::string DescribeDifference(const Tensor& before, const Tensor& now,
                               const Tolerance& tolerance) {
  const TensorDifference found = TensorDifference::Of(before, now, tolerance);
  if (!found.differs()) return "";
  if (!found.is_comparable) {
    return absl::StrCat("it was ", DTypeName(before.dtype()), " ", ShapeText(before.shape()),
                        ", and is ", DTypeName(now.dtype()), " ", ShapeText(now.shape()));
  }
  std::string text =
      absl::StrCat(found.differing_elements, " of ", before.size(), " element(s) differ");
  if (before.dtype() == DType::kString) return text;
  return absl::StrCat(text, "; it was ", Statistics::Of(before).ToString(), "; it is ",
                      Statistics::Of(now).ToString());
}

}  // namespace graphtap
