// TensorFlow wraps an Assert in a conditional, so that its data need not leave the GPU while it
// passes. But the host must then wait for the condition, to know which branch to take. These find
// such guards, so that the Assert can become a report, for which nothing waits.
#pragma once

#include "runtime/plan/body.h"

namespace graphtap::gpu {

// Returns whether an If has no results that are read, does nothing when its condition holds, and
// otherwise at most prints and asserts.
bool IsAssertGuard(const Operation& op);

// Takes each Assert out of its guard of Switch and Merge ops. The body must be swept, and stays so.
void UnwrapAssertGuards(Body& body, const Registry& registry);

}  // namespace graphtap::gpu
