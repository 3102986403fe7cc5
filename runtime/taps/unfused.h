#pragma once

#include "runtime/plan/body.h"

namespace graphtap {

// Returns the ops that fused op `id` of `after` stands for, as they were in `before`. The
// parameters are the fused op's inputs, and the result is its output. Returns nothing if the op is
// as it was.
std::optional<Body> Unfuse(const Body& before, const Body& after, int id);

}  // namespace graphtap
