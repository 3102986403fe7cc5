#include "daemon/data/row_file.h"

#include <cmath>

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "base/text.h"
#include "runtime/kernels/cast.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

absl::StatusOr<Tensor> ToIntegers(const Tensor& cell) {
  if (!IsOneOf(kIntegerTypes + kBoolType, cell.dtype())) {
    ASSIGN_OR_RETURN(const Tensor numbers, CastTo(cell, DType::kDouble));
    for (const double number : numbers.values<double>()) {
      if (std::trunc(number) != number || std::abs(number) >= 0x1p63)
        return InvalidArgument("is ", number, ", which is not a whole number");
    }
  }
  return CastTo(cell, DType::kInt64);
}

// A whole number can name a category, as in TensorFlow.
absl::StatusOr<Tensor> ToWords(const Tensor& cell) {
  ASSIGN_OR_RETURN(const Tensor integers, ToIntegers(cell));
  ASSIGN_OR_RETURN(Tensor words, Tensor::Allocate(DType::kString, cell.shape()));
  std::ranges::transform(integers.values<int64_t>(), words.mutable_values<std::string>().begin(),
                         [](int64_t integer) { return absl::StrCat(integer); });
  return words;
}

absl::StatusOr<Tensor> Convert(const Tensor& cell, DType dtype) {
  if (cell.dtype() == dtype) return cell;
  if (cell.dtype() == DType::kString) return InvalidArgument("holds bytes, and a number is needed");
  if (dtype == DType::kString) return ToWords(cell);
  return dtype == DType::kInt64 ? ToIntegers(cell) : CastTo(cell, dtype);
}

}  // namespace

absl::Status UnknownFeature(absl::string_view wanted, absl::string_view where,
                            const std::vector<std::string>& present) {
  constexpr size_t kMaxNamed = 100;
  const std::vector<absl::string_view> names(present.begin(), present.end());
  const std::span<const absl::string_view> shown(names.data(), std::min(names.size(), kMaxNamed));
  return InvalidArgument("unknown feature '", wanted, "': it is not in [job.features], and ", where,
                         " has '", absl::StrJoin(shown, "', '"),
                         names.size() > kMaxNamed ? "' and more" : "'", DidYouMean(wanted, names));
}

absl::Status Conform(const DataField& field, Tensor& cell) {
  if (!cell.has_value()) {
    if (!field.fallback)
      return InvalidArgument("'", field.name, "' is missing, and has no default");
    ASSIGN_OR_RETURN(cell, Broadcasted(*field.fallback, field.shape.value_or(Shape())));
  }
  absl::StatusOr<Tensor> converted = Convert(cell, field.dtype);
  if (!converted.ok()) return InvalidArgument("'", field.name, "' ", converted.status().message());
  cell = *std::move(converted);
  if (!field.shape) return absl::OkStatus();
  if (cell.size() != Product(*field.shape)) {
    return InvalidArgument("'", field.name, "' has ", cell.size(), " value(s), and its shape is ",
                           ShapeText(*field.shape));
  }
  cell = cell.Reshaped(*field.shape);
  return absl::OkStatus();
}

}  // namespace graphtap
