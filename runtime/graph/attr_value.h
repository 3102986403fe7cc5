// Converts between attribute values and the message that holds them in a graph.
#pragma once

#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/op_def.h"

namespace graphtap {

// Checks that `message` holds the same type as `like`. Does not decode it, which can be costly.
absl::Status CheckAttrType(const proto::AttrValue& message, const AttrValue& like);

absl::StatusOr<AttrValue> DecodeAttr(const proto::AttrValue& message, const AttrValue& like);

proto::AttrValue EncodeAttr(const AttrValue& value);

}  // namespace graphtap
