#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "recorder/profiles/tensor_sample.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// The budgets are in elements, for the second or so between two calls of Take().
constexpr int64_t kBudgetOfAllSamplers = 1 << 18;
constexpr int64_t kLeastSamplerBudget = 1 << 13;
constexpr int64_t kCostOfASample = 16;
constexpr int kMaxHalvings = 30;

constexpr int64_t kMaxElementsOfASample = 4096;
constexpr int64_t kMaxStringsOfASample = 256;
constexpr size_t kMaxSampledStringBytes = 64 * kKiB;

// A matrix's columns are usually features or classes. In more dimensions, only a short last axis is
// likely to be channels and not a width.
constexpr int64_t kMaxColumnsOfAMatrix = 256;
constexpr int64_t kMaxChannels = 32;

int64_t WidthOf(const Tensor& tensor, bool is_one_row) {
  if (tensor.rank() == 0 || (tensor.rank() == 1 && !is_one_row)) return 0;
  const int64_t width = tensor.dim(-1);
  return width <= (tensor.rank() <= 2 ? kMaxColumnsOfAMatrix : kMaxChannels) ? width : 0;
}

int64_t CostOf(const Tensor& values) {
  int64_t cost = kCostOfASample + values.size();
  if (values.dtype() != DType::kString) return cost;
  for (const std::string& text : values.values<std::string>()) cost += std::ssize(text) / 16;
  return cost;
}

bool IsLongString(const std::string& text) { return text.size() > kMaxSampledStringBytes; }

// A small tensor is shared and not copied. Of a large one, this takes every Nth row from a random
// start.
TensorSample SampleOf(const Tensor& tensor, int64_t width, std::minstd_rand& random) {
  const bool has_strings = tensor.dtype() == DType::kString;
  const int64_t most = has_strings ? kMaxStringsOfASample : kMaxElementsOfASample;
  if (tensor.size() <= most &&
      (!has_strings || std::ranges::none_of(tensor.values<std::string>(), IsLongString))) {
    return {tensor, width};
  }
  const int64_t row = std::max<int64_t>(width, 1);
  const int64_t rows = tensor.size() / row;
  const int64_t stride = std::min((tensor.size() + most - 1) / most, rows);
  const int64_t first = std::uniform_int_distribution<int64_t>(0, stride - 1)(random);
  const Shape shape = {(rows - first + stride - 1) / stride, row};
  if (!has_strings) {
    return {Extracted(tensor, {first * row, {stride * row, 1}}, shape).value_or(Tensor()), width,
            static_cast<double>(stride)};
  }
  Tensor cut = Tensor::Allocate(DType::kString, shape).value_or(Tensor());
  for (int64_t i = 0; i < cut.size(); ++i) {
    const std::string& text =
        tensor.values<std::string>()[(first + i / row * stride) * row + i % row];
    cut.mutable_values<std::string>()[i] = text.substr(0, kMaxSampledStringBytes);
  }
  return {std::move(cut), width, static_cast<double>(stride)};
}

}  // namespace

void TensorSampler::Offer(const Tensor& tensor, bool is_one_row, size_t sharers,
                          std::minstd_rand& random) {
  if (tensor.size() == 0) return;
  taken_.rows += tensor.rank() == 0 || (tensor.rank() == 1 && is_one_row) ? 1 : tensor.dim(0);
  if (halvings_ > 0 && random() > std::minstd_rand::max() >> halvings_) return;
  if (!IsOneOf(kRealTypes + kBoolType + kStringType, StorageType(tensor.dtype()))) return;
  TensorSample sample = SampleOf(tensor, WidthOf(tensor, is_one_row), random);
  if (!sample.values.has_value()) return;
  sample.weight = std::ldexp(sample.weight, halvings_);
  cost_ += CostOf(sample.values);
  taken_.samples.push_back(std::move(sample));
  const int64_t budget =
      std::max(kBudgetOfAllSamplers / static_cast<int64_t>(sharers), kLeastSamplerBudget);
  if (cost_ > budget && taken_.samples.size() > 1 && halvings_ < kMaxHalvings) Thin(random);
}

// Keeps one sample of each two, by chance, so that traffic that alternates is not misjudged.
void TensorSampler::Thin(std::minstd_rand& random) {
  ++halvings_;
  cost_ = 0;
  std::vector<TensorSample>& samples = taken_.samples;
  size_t kept = 0;
  for (size_t pair = 0; pair < samples.size(); pair += 2) {
    const size_t chosen = pair + (random() > std::minstd_rand::max() / 2 ? 1 : 0);
    if (chosen == samples.size()) break;
    std::swap(samples[kept], samples[chosen]);
    samples[kept].weight *= 2;
    cost_ += CostOf(samples[kept++].values);
  }
  samples.resize(kept);
}

TensorSampler::Taken TensorSampler::Take() {
  cost_ = 0;
  // The next second is likely to be as busy, unless this one was quiet.
  constexpr size_t kFewSamples = 2;
  halvings_ = taken_.samples.size() <= kFewSamples ? 0 : std::max(halvings_ - 1, 0);
  return std::exchange(taken_, {});
}

}  // namespace graphtap
