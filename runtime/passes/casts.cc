// ONNX Runtime does arithmetic on halves in floats, and does not round between two such ops. So a
// square that no half can hold still has a root. The importer puts casts around each of those ops,
// and this removes the pairs that meet. It changes results, so it has no switch.

#include "runtime/graph/hints.h"
#include "runtime/passes/passes.h"

namespace graphtap {
namespace {

bool IsCastFrom(const Operation& op, DType dtype) {
  return op.is_free() && op.op == "Cast" && op.input_dtypes[0] == dtype;
}

bool IsInserted(const Operation& cast) { return HasHint(cast, kInsertedCastHint); }

}  // namespace

void CancelCasts(Body& body, const PassContext& /*context*/) {
  for (int id = 0; id < body.size(); ++id) {
    const Operation& widening = body[id];
    if ((!IsCastFrom(widening, DType::kHalf) && !IsCastFrom(widening, DType::kBfloat16)) ||
        widening.outputs[0].dtype != DType::kFloat || widening.is_root) {
      continue;
    }
    // A tap stands behind an Identity, and must not change the result.
    const Operation* narrowing = &body[widening.inputs[0].node];
    while (narrowing->is_free() && narrowing->op == "Identity")
      narrowing = &body[narrowing->inputs[0].node];
    if (IsCastFrom(*narrowing, DType::kFloat) && (IsInserted(widening) || IsInserted(*narrowing)))
      body.Redirect({id}, narrowing->inputs[0]);
  }
}

}  // namespace graphtap
