#include "daemon/data/transforms.h"

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/text/hashes.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

template <typename From, typename To>
absl::StatusOr<Tensor> Map(const Tensor& input, const auto& function) {
  ASSIGN_OR_RETURN(Tensor output, Tensor::Allocate(kDTypeOf<To>, input.shape()));
  std::ranges::transform(input.values<From>(), output.mutable_values<To>().begin(), function);
  return output;
}

}  // namespace

absl::StatusOr<Tensor> Normalize(const Tensor& numbers, double mean, double stddev) {
  return Map<double, double>(numbers, [=](double number) { return (number - mean) / stddev; });
}

absl::StatusOr<Tensor> Bucketize(const Tensor& numbers, std::vector<double> boundaries) {
  // A tf.Example holds 0.7 as a float that is a little less, and that must still reach it.
  for (double& boundary : boundaries) {
    if (boundary != std::trunc(boundary))
      boundary = std::min<double>(boundary, static_cast<float>(boundary));
  }
  return Map<double, int64_t>(numbers, [&](double number) {
    return std::ranges::upper_bound(boundaries, number) - boundaries.begin();
  });
}

absl::StatusOr<Tensor> LookUp(const Tensor& words, const Vocabulary& vocabulary, int64_t buckets) {
  return Map<std::string, int64_t>(words, [&](const std::string& word) -> int64_t {
    if (const auto found = vocabulary.find(word); found != vocabulary.end()) return found->second;
    if (buckets == 0 || word.empty()) return -1;
    return static_cast<int64_t>(vocabulary.size() + FarmHash(word) % buckets);
  });
}

absl::StatusOr<Tensor> Cross(std::span<const Tensor> inputs, int64_t buckets) {
  constexpr uint64_t kTensorFlowsKey = 0xdecafcaffe;
  const int64_t rows = inputs[0].dim(0);
  for (const Tensor& input : inputs) {
    if (input.size() != rows)
      return InvalidArgument("a cross needs one value a row, and an input has the shape ",
                             ShapeText(input.shape()));
  }
  ASSIGN_OR_RETURN(Tensor ids, Tensor::Allocate(DType::kInt64, {rows}));
  for (int64_t row = 0; row < rows; ++row) {
    uint64_t hash = kTensorFlowsKey;
    for (const Tensor& input : inputs) {
      hash = CombineHashes(hash, input.dtype() == DType::kString
                                     ? FarmHash(input.values<std::string>()[row])
                                     : input.values<int64_t>()[row]);
    }
    ids.mutable_values<int64_t>()[row] = static_cast<int64_t>(hash % buckets);
  }
  return ids;
}

absl::StatusOr<Tensor> OneHot(const Tensor& ids, int64_t depth) {
  ASSIGN_OR_RETURN(Tensor counts, Zeros(DType::kFloat, {ids.dim(0), depth}));
  const int64_t ids_in_a_row = Product(ids.shape(), 1);
  for (int64_t i = 0; i < ids.size(); ++i) {
    const int64_t id = ids.values<int64_t>()[i];
    if (id >= 0) ++counts.mutable_values<float>()[i / ids_in_a_row * depth + id];
  }
  return counts;
}

absl::StatusOr<Tensor> SideBySide(std::span<const Tensor> inputs) {
  const int64_t rows = inputs[0].dim(0);
  int64_t total = 0;
  for (const Tensor& input : inputs) total += Product(input.shape(), 1);
  ASSIGN_OR_RETURN(Tensor joined, Tensor::Allocate(inputs[0].dtype(), {rows, total}));
  int64_t offset = 0;
  for (const Tensor& input : inputs) {
    const Shape block = {rows, Product(input.shape(), 1)};
    CopyBlock(block, input, RowMajor(block), joined, {offset, {total, 1}});
    offset += block[1];
  }
  return joined;
}

}  // namespace graphtap
