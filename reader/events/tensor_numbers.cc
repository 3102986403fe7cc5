#include "reader/events/tensor_numbers.h"

#include <bit>

#include <Eigen/Core>

#include "proto/crc32c.h"

namespace graphtap {
namespace {

// A half becomes a double, because the shortest text of a float32 would not be its exact value.
template <typename T>
Number ToNumber(T element) {
  if constexpr (std::is_class_v<T>) {
    return static_cast<double>(static_cast<float>(element));
  } else {
    return element;
  }
}

template <typename T, typename List>
std::optional<std::vector<Number>> Numbers(const proto::TensorProto& tensor, const List& list,
                                           size_t count) {
  const std::string& content = tensor.tensor_content();
  if (!content.empty() && content.size() != count * sizeof(T)) return std::nullopt;
  // Values in the list of another type must not pass for zeros.
  if (content.empty() && list.empty() && HasListedValues(tensor)) return std::nullopt;
  std::vector<Number> numbers(count);
  for (size_t i = 0; i < count && !(content.empty() && list.empty()); ++i) {
    const int listed = std::min(static_cast<int>(i), list.size() - 1);
    if (!content.empty()) {
      numbers[i] = ToNumber(Load<T>(&content[i * sizeof(T)]));
    } else if constexpr (std::is_class_v<T>) {
      numbers[i] = ToNumber(Eigen::numext::bit_cast<T>(static_cast<uint16_t>(list[listed])));
    } else {
      numbers[i] = list[listed];
    }
  }
  return numbers;
}

// No half or bfloat16 but zero has float32 bits that fit in 16, so the two forms cannot be
// confused.
template <typename T>
void NarrowFloatBits(proto::TensorProto& tensor) {
  for (int32_t& bits : *tensor.mutable_half_val()) {
    if (bits < INT16_MIN || bits > UINT16_MAX)
      bits = Eigen::numext::bit_cast<uint16_t>(T(std::bit_cast<float>(bits)));
  }
}

}  // namespace

bool HasListedValues(const proto::TensorProto& tensor) {
  return tensor.float_val_size() + tensor.double_val_size() + tensor.half_val_size() +
             tensor.int_val_size() + tensor.int64_val_size() + tensor.uint32_val_size() +
             tensor.uint64_val_size() + tensor.bool_val_size() >
         0;
}

void NormalizeValueLists(proto::TensorProto& tensor) {
  if (tensor.dtype() == proto::DT_HALF) NarrowFloatBits<Eigen::half>(tensor);
  if (tensor.dtype() == proto::DT_BFLOAT16) NarrowFloatBits<Eigen::bfloat16>(tensor);
  if (tensor.dtype() == proto::DT_UINT8 && tensor.int_val().empty()) {
    for (const uint32_t value : tensor.uint32_val()) tensor.add_int_val(static_cast<int>(value));
    tensor.clear_uint32_val();
  }
}

std::optional<std::vector<Number>> TensorNumbers(proto::TensorProto tensor, int64_t max_count) {
  int64_t count = 1;
  for (const auto& dim : tensor.tensor_shape().dim()) {
    if (dim.size() < 0 || dim.size() > max_count || count * dim.size() > max_count)
      return std::nullopt;
    count *= dim.size();
  }
  NormalizeValueLists(tensor);
  switch (tensor.dtype()) {
      // clang-format off
    case proto::DT_FLOAT: return Numbers<float>(tensor, tensor.float_val(), count);
    case proto::DT_DOUBLE: return Numbers<double>(tensor, tensor.double_val(), count);
    case proto::DT_HALF: return Numbers<Eigen::half>(tensor, tensor.half_val(), count);
    case proto::DT_BFLOAT16: return Numbers<Eigen::bfloat16>(tensor, tensor.half_val(), count);
    case proto::DT_INT8: return Numbers<int8_t>(tensor, tensor.int_val(), count);
    case proto::DT_INT16: return Numbers<int16_t>(tensor, tensor.int_val(), count);
    case proto::DT_INT32: return Numbers<int32_t>(tensor, tensor.int_val(), count);
    case proto::DT_INT64: return Numbers<int64_t>(tensor, tensor.int64_val(), count);
    case proto::DT_UINT8: return Numbers<uint8_t>(tensor, tensor.int_val(), count);
    case proto::DT_UINT16: return Numbers<uint16_t>(tensor, tensor.int_val(), count);
    case proto::DT_UINT32: return Numbers<uint32_t>(tensor, tensor.uint32_val(), count);
    case proto::DT_UINT64: return Numbers<uint64_t>(tensor, tensor.uint64_val(), count);
    case proto::DT_BOOL: return Numbers<uint8_t>(tensor, tensor.bool_val(), count);
    default: return std::nullopt;
      // clang-format on
  }
}

}  // namespace graphtap
