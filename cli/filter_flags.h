#pragma once

#include "daemon/command_line/command.h"
#include "graphtap/reader/filter.h"

namespace graphtap {

// --run, --tag, --kind, --request, --node, --step, --since, --until and --grep.
void DeclareFilterFlags(Flags& flags, Filter& filter);

}  // namespace graphtap
