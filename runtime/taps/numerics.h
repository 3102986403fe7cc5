// Finds the first op of a step that makes a NaN or an infinity.
#pragma once

#include "runtime/plan/body.h"
#include "runtime/plan/program.h"

namespace graphtap {

// Returns `kernel`, wrapped in a check of its results unless `op` cannot make such a number. For a
// fused op, `unfused` is what it stands for, which is run to find the part to blame.
std::unique_ptr<Kernel> WatchNumerics(std::unique_ptr<Kernel> kernel, const Body& body,
                                      const Operation& op, const Program* unfused,
                                      NumericsCheck check);

}  // namespace graphtap
