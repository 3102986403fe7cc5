#pragma once

#include "graphtap/proto/event.pb.h"
#include "graphtap/reader/value.h"

namespace graphtap {

// Sets the plugin name for `kind` on a tensor value that has none, and returns whether it did.
// TensorBoard shows a tag only if its first value names a plugin, and a copy of a log may have left
// out the value that did.
bool AddPluginName(Kind kind, proto::Summary::Value& value);

}  // namespace graphtap
