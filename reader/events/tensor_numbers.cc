#include "reader/events/tensor_numbers.h"

#include <Eigen/Core>

#include "proto/crc32c.h"

namespace graphtap {
namespace {

template <typename T, typename List>
std::optional<std::vector<double>> Numbers(const std::string& content, const List& list,
                                           size_t count) {
  if (!content.empty() && content.size() != count * sizeof(T)) return std::nullopt;
  std::vector<double> numbers(count);
  for (size_t i = 0; i < count && !(content.empty() && list.empty()); ++i) {
    const int listed = std::min(static_cast<int>(i), list.size() - 1);
    if (!content.empty()) {
      numbers[i] = static_cast<double>(Load<T>(&content[i * sizeof(T)]));
    } else if constexpr (std::is_class_v<T>) {
      numbers[i] =
          static_cast<float>(Eigen::numext::bit_cast<T>(static_cast<uint16_t>(list[listed])));
    } else {
      numbers[i] = static_cast<double>(list[listed]);
    }
  }
  return numbers;
}

}  // namespace

std::optional<std::vector<double>> TensorNumbers(const proto::TensorProto& tensor,
                                                 int64_t max_count) {
  int64_t count = 1;
  for (const auto& dim : tensor.tensor_shape().dim()) {
    if (dim.size() < 0 || dim.size() > max_count || count * dim.size() > max_count)
      return std::nullopt;
    count *= dim.size();
  }
  const std::string& content = tensor.tensor_content();
  switch (tensor.dtype()) {
      // clang-format off
    case proto::DT_FLOAT: return Numbers<float>(content, tensor.float_val(), count);
    case proto::DT_DOUBLE: return Numbers<double>(content, tensor.double_val(), count);
    case proto::DT_HALF: return Numbers<Eigen::half>(content, tensor.half_val(), count);
    case proto::DT_BFLOAT16: return Numbers<Eigen::bfloat16>(content, tensor.half_val(), count);
    case proto::DT_INT8: return Numbers<int8_t>(content, tensor.int_val(), count);
    case proto::DT_INT16: return Numbers<int16_t>(content, tensor.int_val(), count);
    case proto::DT_INT32: return Numbers<int32_t>(content, tensor.int_val(), count);
    case proto::DT_INT64: return Numbers<int64_t>(content, tensor.int64_val(), count);
    case proto::DT_UINT8: return Numbers<uint8_t>(content, tensor.int_val(), count);
    case proto::DT_UINT16: return Numbers<uint16_t>(content, tensor.int_val(), count);
    case proto::DT_UINT32: return Numbers<uint32_t>(content, tensor.uint32_val(), count);
    case proto::DT_UINT64: return Numbers<uint64_t>(content, tensor.uint64_val(), count);
    case proto::DT_BOOL: return Numbers<uint8_t>(content, tensor.bool_val(), count);
    default: return std::nullopt;
      // clang-format on
  }
}

}  // namespace graphtap
