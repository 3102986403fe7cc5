// A tensor's elements as a binary message holds them. Each dtype here must be a PlainType().
#pragma once

#include <span>

#include "daemon/messages/wire_writer.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap {

// A repeated field of a protobuf message, packed or not. Floats and doubles have a fixed size,
// strings are bytes, and all else is a varint. The methods may throw MalformedMessage.
class ValueList {
 public:
  // `message` must outlive the list.
  ValueList(absl::string_view message, int field, DType dtype)
      : message_(message), field_(field), dtype_(dtype) {}

  // Allocates nothing.
  int64_t Count() const;

  // Copies values to the start of `tensor`, until either runs out. Fails if one is out of range.
  absl::Status CopyTo(Tensor& tensor) const;

 private:
  const absl::string_view message_;
  const int field_;
  const DType dtype_;
};

// Writes all of a tensor's elements as such a field.
void WriteValueList(const Tensor& tensor, int field, WireWriter& writer);

// Reads numbers or booleans that are little-endian and unpadded. It checks that `bytes` has the
// right size before it allocates anything.
absl::StatusOr<Tensor> ReadRawNumbers(absl::string_view bytes, DType dtype, Shape shape);

inline absl::string_view RawNumbers(const Tensor& tensor) {
  return {tensor.data(), tensor.bytes().size()};
}

}  // namespace graphtap
