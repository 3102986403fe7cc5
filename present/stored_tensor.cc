#include "present/stored_tensor.h"

#include "base/status.h"
#include "base/units.h"
#include "proto/wire.h"
#include "reader/events/tensor_numbers.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {

absl::StatusOr<Tensor> LoadStoredTensor(const TensorInfo& info) {
  // A short list of values repeats its last, which is fair for a tensor of moderate size.
  constexpr uint64_t kMaxRepeatedBytes = kMiB;
  proto::TensorProto message;
  if (!ParseMessage(info.serialized, message)) return InvalidArgument("the tensor is malformed");
  NormalizeValueLists(message);
  ASSIGN_OR_RETURN(const int64_t count, CountElements(Shape(info.shape.begin(), info.shape.end())));
  const size_t element_bytes =
      std::max<size_t>(ElementBytes(DTypeFromProto(message.dtype())), 1) +
      (message.string_val().empty() ? 0 : message.string_val().rbegin()->size());
  const uint64_t listed = message.dtype() == proto::DT_STRING && message.tensor_content().empty()
                              ? message.string_val_size()
                              : info.serialized.size();
  if (static_cast<uint64_t>(count) > listed + kMaxRepeatedBytes / element_bytes) {
    return InvalidArgument("the tensor claims ", count, " elements, and its record has ",
                           info.serialized.size(), " bytes");
  }
  return FromProto(message);
}

}  // namespace graphtap
