#include "present/stored_tensor.h"

#include "base/status.h"
#include "base/units.h"
#include "proto/wire.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {

absl::StatusOr<Tensor> LoadStoredTensor(const TensorInfo& info) {
  // A TensorProto may list fewer values than its shape has, and the last is then repeated. The
  // limit keeps a tiny record from claiming gigabytes.
  constexpr uint64_t kMaxRepeatedBytes = kMiB;
  proto::TensorProto message;
  const std::optional<std::string> reencoded = ReencodeTensor(info);
  if (!ParseMessage(reencoded ? absl::string_view(*reencoded) : info.serialized, message))
    return InvalidArgument("the tensor is malformed");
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
