#pragma once

#include <optional>

#include "runtime/plan/body.h"

namespace graphtap {

struct LayerNormParts {
  TensorId x;
  TensorId axes;
  TensorId scale;
  TensorId offset;
  float epsilon = 0;
};

// Returns the operands, if the ops that lead to `id` spell out a layer norm over any axes.
std::optional<LayerNormParts> FindLayerNorm(const Body& body, TensorId id);

}  // namespace graphtap
