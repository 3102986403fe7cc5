#include "daemon/messages/kserve/classification.h"

#include <cmath>
#include <numeric>

#include "base/status.h"
#include "runtime/tensor/types.h"

namespace graphtap {

absl::StatusOr<Tensor> TopClasses(const Tensor& scores, bool is_batch, int64_t count,
                                  std::span<const std::string> labels) {
  std::vector<double> values;
  const bool are_numbers = Dispatch(kRealTypes, scores.dtype(), [&]<typename T>() {
    for (const T& score : scores.values<T>()) values.push_back(static_cast<double>(Widen(score)));
  });
  if (!are_numbers) return InvalidArgument("only numbers can be classified");
  const auto describe = [&](int64_t at) {
    std::string text;
    Dispatch(kRealTypes, scores.dtype(),
             [&]<typename T>() { text = std::to_string(Widen(scores.values<T>()[at])); });
    return text;
  };

  is_batch &= scores.rank() > 0;
  const int64_t rows = is_batch ? scores.dim(0) : 1;
  const int64_t classes = rows > 0 ? scores.size() / rows : 0;
  count = std::min(count, classes);
  ASSIGN_OR_RETURN(Tensor top,
                   Tensor::Allocate(DType::kString, is_batch ? Shape{rows, count} : Shape{count}));
  std::vector<int64_t> order(classes);
  for (int64_t row = 0; row < rows && count > 0; ++row) {
    std::iota(order.begin(), order.end(), 0);
    // NaN comes last, and equal scores keep their order.
    const auto rank_of = [&](int64_t index) {
      const double value = values[row * classes + index];
      return std::tuple(std::isnan(value), std::isnan(value) ? 0 : -value, index);
    };
    std::ranges::partial_sort(order, order.begin() + count, {}, rank_of);
    for (int64_t place = 0; place < count; ++place) {
      const int64_t index = order[place];
      std::string& text = top.mutable_values<std::string>()[row * count + place];
      text = absl::StrCat(describe(row * classes + index), ":", index);
      if (index < std::ssize(labels) && !labels[index].empty()) text += ":" + labels[index];
    }
  }
  return top;
}

}  // namespace graphtap
