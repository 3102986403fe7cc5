#pragma once

#include <initializer_list>

#include "graphtap/reader/filter.h"
#include "program/command.h"

namespace graphtap {

// Declares a flag for each part of a Filter that a user can set, or for those that are named.
void DeclareFilterFlags(Flags& flags, Filter& filter);
void DeclareFilterFlags(Flags& flags, std::initializer_list<absl::string_view> names,
                        Filter& filter);

// `name` must be that of a key.
const FilterKey& FindFilterKey(absl::string_view name);

}  // namespace graphtap
