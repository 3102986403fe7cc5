#pragma once

#include "graphtap/reader/filter.h"
#include "program/command.h"

namespace graphtap {

// Declares a flag for each part of a Filter that a user can set.
void DeclareFilterFlags(Flags& flags, Filter& filter);

}  // namespace graphtap
