#pragma once

#include <google/protobuf/message.h>

#include "present/json.h"

namespace graphtap {

// Writes a message as Triton does. Protobuf's own JSON differs: here the names are as in the
// schema, 64-bit integers are numbers, and only a message that is absent is left out.
void WriteMessage(const google::protobuf::Message& message, Json& json);

}  // namespace graphtap
