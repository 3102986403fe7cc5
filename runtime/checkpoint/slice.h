// The part of a partitioned variable that one entry of a checkpoint holds.
#pragma once

#include <absl/strings/string_view.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

struct Slice {
  static constexpr int64_t kWhole = -1;

  static Slice AllOf(const Shape& shape);

  // Reads the sizes of the variable, then "START,LENGTH" or "-" for each: "10 4 5,5:-".
  static absl::StatusOr<Slice> Parse(absl::string_view text);

  // Checks that the slice lies inside the variable, which the methods below require.
  absl::Status Check() const;

  Shape shape() const;

  // Returns what this slice shares with another slice of the same variable. That may have no
  // elements.
  Slice Overlap(const Slice& other) const;

  // Returns the slice's key in the index. Such keys start with a zero byte, which no name does.
  std::string Key(absl::string_view name) const;

  Shape variable_shape;
  Shape starts;
  Shape lengths;  // A length may be kWhole.
};

}  // namespace graphtap
