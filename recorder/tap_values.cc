#include "recorder/tap_values.h"

#include <absl/strings/str_join.h>

#include "graphtap/proto/event.pb.h"
#include "runtime/tensor/tensor_proto.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

constexpr size_t kMaxSamples = size_t{1} << 24;

// A complex number counts as its magnitude.
std::vector<double> ToDoubles(const Tensor& tensor) {
  std::vector<double> numbers(tensor.size());
  Dispatch(kNumberTypes + kBoolType, StorageType(tensor.dtype()), [&]<typename T>() {
    std::ranges::transform(tensor.values<T>(), numbers.begin(), [](const T& value) {
      if constexpr (kIsComplex<T>) {
        return static_cast<double>(std::abs(value));
      } else {
        return static_cast<double>(Widen(value));
      }
    });
  });
  return numbers;
}

Number ToNumber(const Tensor& scalar) {
  if (scalar.dtype() == DType::kFloat) return scalar.values<float>()[0];
  if (scalar.dtype() == DType::kInt64) return scalar.values<int64_t>()[0];
  if (scalar.dtype() == DType::kUint64) return scalar.values<uint64_t>()[0];
  return ToDoubles(scalar)[0];
}

void AddStatistics(const std::string& tag, const Statistics& statistics, Summary& summary) {
  proto::Statistics shown;
  Describe(statistics, shown);
  summary.Scalar(tag + "/min", shown.min())
      .Scalar(tag + "/max", shown.max())
      .Scalar(tag + "/mean", shown.mean())
      .Scalar(tag + "/std", shown.std())
      .Scalar(tag + "/nonfinite", statistics.nonfinite());
}

void AddWhole(const std::string& tag, const Tensor& tensor, Summary& summary) {
  proto::Summary message;
  proto::Summary::Value& value = *message.add_value();
  value.set_tag(tag);
  *value.mutable_tensor() = ToProto(tensor);
  summary.Merge(message.SerializeAsString());
}

}  // namespace

void AddFetch(const std::string& name, const Tensor& tensor, Summary& summary) {
  if (tensor.dtype() == DType::kString) {
    const std::span<const std::string> strings = tensor.values<std::string>();
    if (tensor.rank() > 0 || !summary.Merge(strings[0]))
      summary.Text(name, absl::StrJoin(strings, "\n"));
  } else if (StorageType(tensor.dtype()) == DType::kResource) {
    summary.Text(name, DTypeName(tensor.dtype()));
  } else if (IsOneOf(kComplexTypes, tensor.dtype())) {
    AddWhole(name, tensor, summary);
  } else if (tensor.rank() == 0) {
    summary.Scalar(name, ToNumber(tensor));
  } else {
    summary.Histogram(name, ToDoubles(tensor));
  }
}

void Describe(const Statistics& statistics, proto::Statistics& message) {
  const auto or_nan = [&](double number) { return statistics.finite > 0 ? number : NAN; };
  message.set_min(or_nan(statistics.min));
  message.set_max(or_nan(statistics.max));
  message.set_mean(or_nan(statistics.mean));
  message.set_std(or_nan(statistics.deviation()));
  message.set_nonfinite(statistics.nonfinite());
}

bool TapValues::Add(const TapEvent& tap) {
  if (tap.as == Tap::As::kProfile && tap.breach.empty()) return false;
  Seen& seen = by_tag_[{std::string(tap.tag), tap.as}];
  seen.as = tap.as;
  seen.is_due |= tap.is_due;
  seen.is_too_large |= tap.is_too_large;
  seen.statistics.Merge(tap.statistics);
  if (tap.is_due && tap.as == Tap::As::kTensor) seen.tensor = tap.value;
  if (tap.is_due && tap.as == Tap::As::kHistogram) {
    seen.is_too_large |= seen.samples.size() + tap.value.size() > kMaxSamples;
    if (!seen.is_too_large) std::ranges::copy(ToDoubles(tap.value), back_inserter(seen.samples));
  }
  if (tap.breach.empty() || seen.is_breached) return false;
  seen.is_breached = true;
  return true;
}

void TapValues::AddTo(Summary& summary) const {
  for (const auto& [key, seen] : by_tag_) {
    const std::string& tag = key.first;
    if (!seen.is_due) continue;
    if (seen.is_too_large) summary.Scalar(tag + "/too_large", 1);
    if (seen.is_too_large || seen.as == Tap::As::kStatistics) {
      AddStatistics(tag, seen.statistics, summary);
    } else if (seen.as == Tap::As::kHistogram) {
      summary.Histogram(tag + "/histogram", seen.samples);
    } else if (seen.as == Tap::As::kTensor) {
      AddWhole(tag + "/value", seen.tensor, summary);
    }
  }
}

}  // namespace graphtap
