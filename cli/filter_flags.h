#pragma once

#include "cli/command.h"
#include "graphtap/reader/filter.h"

namespace graphtap {

// --run, --tag, --kind, --node, --step, --since, --until and --grep.
void DeclareFilterFlags(Flags& flags, Filter& filter);

}  // namespace graphtap
