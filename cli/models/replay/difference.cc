#include "cli/models/replay/difference.h"

#include <cmath>

#include <absl/strings/str_cat.h>

#include "graphtap/runtime/taps.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// `scale` is the tensor's largest magnitude. It widens the tolerance, because a sum that nearly
// cancels is small but still has the rounding errors of its large terms.
template <typename T>
bool IsNear(const T& before, const T& now, double scale) {
  if constexpr (kIsComplex<T>) {
    return IsNear(before.real(), now.real(), scale) && IsNear(before.imag(), now.imag(), scale);
  } else if constexpr (std::is_floating_point_v<Widened<T>>) {
    constexpr double kTolerance = kIsShortFloat<T> ? 2e-2 : 1e-4;
    const double x = Widen(before);
    const double y = Widen(now);
    if (!std::isfinite(x) || !std::isfinite(y)) return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= kTolerance * (std::abs(x) + scale / 10);
  } else {
    return before == now;
  }
}

}  // namespace

std::string DescribeDifference(const Tensor& before, const Tensor& now) {
  if (before.dtype() != now.dtype() || before.shape() != now.shape()) {
    return absl::StrCat("it was ", DTypeName(before.dtype()), " ", ShapeText(before.shape()),
                        ", and is ", DTypeName(now.dtype()), " ", ShapeText(now.shape()));
  }
  const Statistics was = Statistics::Of(before);
  const double scale = was.finite > 0 ? std::max(-was.min, was.max) : 0;
  int64_t count = 0;
  Dispatch(kAllTypes, StorageType(before.dtype()), [&]<typename T>() {
    const std::span<const T> x = before.values<T>();
    const std::span<const T> y = now.values<T>();
    for (size_t i = 0; i < x.size(); ++i) count += IsNear(x[i], y[i], scale) ? 0 : 1;
  });
  if (count == 0) return "";
  std::string text = absl::StrCat(count, " of ", before.size(), " element(s) differ");
  if (before.dtype() == DType::kString) return text;
  return absl::StrCat(text, "; it was ", was.ToString(), "; it is ",
                      Statistics::Of(now).ToString());
}

}  // namespace graphtap
