#pragma once

#include "graphtap/reader/filter.h"
#include "program/command.h"

namespace graphtap {

// --run, --tag, --kind, --request, --node, --step, --since, --until and --grep.
void DeclareFilterFlags(Flags& flags, Filter& filter);

}  // namespace graphtap
