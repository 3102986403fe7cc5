// Finds the op that made a NaN or an infinity which reaches an output, a variable, a print or a
// check. Models also make such numbers on purpose and remove them again, and those do not count.
#pragma once

#include <absl/functional/function_ref.h>

#include "runtime/plan/body.h"
#include "runtime/plan/step.h"

namespace graphtap {

// Returns `kernel`, wrapped so that it follows such numbers from its inputs to its outputs. For a
// fused op, `unfused` is what it stands for, which is run to find the part to blame.
std::unique_ptr<Kernel> WatchNumerics(std::unique_ptr<Kernel> kernel, const Body& body,
                                      const Operation& op, const Program* unfused,
                                      NumericsCheck check);

// Calls `run`, which runs the wrapped kernels of `main` and sets `results`, and then checks those.
absl::Status RunWithNumericsCheck(Step& step, NumericsCheck check, const Body& main,
                                  std::span<const Tensor> feeds, std::span<const Tensor> results,
                                  absl::FunctionRef<absl::Status()> run);

}  // namespace graphtap
