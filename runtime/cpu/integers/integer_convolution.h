#pragma once

#include "runtime/cpu/integers/byte_gemm.h"
#include "runtime/cpu/window.h"

namespace graphtap {

// An exact convolution of bytes with one group, for the CPUs on which oneDNN's can saturate. It
// copies out the windows of a few pixels at a time, and multiplies them by the filter. Thread-safe.
class IntegerConvolution {
 public:
  // `filter` is int8, with its output channels last.
  static absl::StatusOr<IntegerConvolution> Create(const Tensor& filter);

  // Is given the sums of `count` output pixels, and may overwrite them. Several threads call it at
  // once.
  using Consumer = absl::FunctionRef<void(int64_t first_pixel, int64_t count, int32_t* sums)>;

  // `input` is int8 or uint8, and is not empty.
  absl::Status Run(const Window& window, const Tensor& input, Consumer consume,
                   const ThreadGroup& workers) const;

 private:
  IntegerConvolution() = default;

  int64_t depth_ = 0;  // This is a window's size, rounded up for the products.
  std::optional<PackedBytes> bytes_;
  Tensor shorts_;  // This form serves where `bytes_` does not.
};

}  // namespace graphtap
