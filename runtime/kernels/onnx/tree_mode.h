#pragma once

#include <cstdint>

namespace graphtap {

// Says what a node of a decision tree asks of its feature. All but the last are numbered as in
// ONNX's TreeEnsemble.
enum class TreeMode : uint8_t {
  kAtMost,
  kBelow,
  kAtLeast,
  kAbove,
  kEqual,
  kNotEqual,
  kMember,
  kLeaf
};

}  // namespace graphtap
