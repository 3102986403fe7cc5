#pragma once

#include "base/status.h"
#include "graphtap/runtime/kernel.h"

namespace graphtap {

// Does what ReuseInputOrAllocate() and then `fill` would. The memory is never held twice, which
// spares two atomic writes: half the time of an op on a scalar.
absl::Status FillOutput(KernelContext& context, const Shape& shape, const auto& fill) {
  for (int i = 0; i < context.input_count(); ++i) {
    const Tensor& input = context.input(i);
    if (context.owns_input(i) && input.dtype() == context.node().outputs[0].dtype &&
        (shape.empty() ? input.rank() == 0 : input.shape() == shape)) {
      fill(const_cast<Tensor&>(input));
      context.set_output(0, context.TakeInput(i));
      return absl::OkStatus();
    }
  }
  ASSIGN_OR_RETURN(Tensor* const out, context.AllocateOutput(0, shape));
  fill(*out);
  return absl::OkStatus();
}

}  // namespace graphtap
