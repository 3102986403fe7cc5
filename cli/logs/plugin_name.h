#pragma once

#include "graphtap/proto/event.pb.h"
#include "graphtap/reader/value.h"

namespace graphtap {

// TensorBoard shows a tag only if its first value names a plugin, and the value that did may have
// been left out. This names the plugin of `kind` on a tensor that has none, and says whether it
// did.
bool NamePlugin(Kind kind, proto::Summary::Value& value);

}  // namespace graphtap
