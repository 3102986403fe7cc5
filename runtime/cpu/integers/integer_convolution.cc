#include "runtime/cpu/integers/integer_convolution.h"

#include <cstring>

#include "base/status.h"
#include "runtime/cpu/integers/integer_gemm.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// Their windows and sums should stay in the cache, but the whole filter is read for each block.
constexpr int64_t kPixelsInBlock = 60;

// Copies out a window of `depth` bytes for each pixel, with zeros for the padding.
void GatherBytes(const Window& window, const Tensor& input, int64_t first, int64_t count,
                 int64_t depth, uint8_t* patches) {
  const int64_t channels = window.channels;
  if (window.is_pointwise() && window.output_pixels() * depth == input.size() &&
      depth == channels) {
    std::memcpy(patches, input.data() + first * depth, count * depth);
    return;
  }
  std::fill_n(patches, count * depth, 0);
  window.ForEachPosition(first, first + count, [&](int64_t pixel, int64_t from, int64_t position) {
    std::memcpy(patches + (pixel - first) * depth + position * channels,
                input.data() + from * channels, channels);
  });
}

}  // namespace

absl::StatusOr<IntegerConvolution> IntegerConvolution::Create(const Tensor& filter) {
  IntegerConvolution made;
  made.depth_ = (filter.size() / filter.dim(-1) + 3) / 4 * 4;
  ASSIGN_OR_RETURN(Tensor matrix, Zeros(DType::kInt16, {made.depth_, filter.dim(-1)}));
  std::ranges::copy(filter.values<int8_t>(), matrix.mutable_values<int16_t>().begin());
  ASSIGN_OR_RETURN(made.bytes_, PackBytes(matrix));
  if (!made.bytes_) {
    ASSIGN_OR_RETURN(made.shorts_, PackIntegers(matrix));
  }
  return made;
}

absl::Status IntegerConvolution::Run(const Window& window, const Tensor& input, Consumer consume,
                                     const ThreadGroup& workers) const {
  const int64_t columns = window.output_channels;
  const bool is_signed = input.dtype() == DType::kInt8;
  const auto for_each_thread = [&](DType dtype, int64_t width) {
    return Tensor::Allocate(dtype, {workers.size(), kPixelsInBlock, width});
  };
  ASSIGN_OR_RETURN(Tensor all_patches, for_each_thread(DType::kUint8, depth_));
  ASSIGN_OR_RETURN(Tensor all_wide, for_each_thread(DType::kInt16, bytes_ ? 0 : depth_));
  ASSIGN_OR_RETURN(Tensor all_sums, for_each_thread(DType::kInt32, columns));
  const auto run_block = [&](int64_t first, int64_t count, int thread_index,
                             const ThreadGroup& inner_workers) {
    const int64_t own = thread_index * kPixelsInBlock;
    uint8_t* const patches = all_patches.mutable_values<uint8_t>().data() + own * depth_;
    int16_t* const wide = all_wide.mutable_values<int16_t>().data() + own * all_wide.dim(2);
    int32_t* const sums = all_sums.mutable_values<int32_t>().data() + own * columns;
    GatherBytes(window, input, first, count, depth_, patches);
    if (bytes_) {
      // Flipping its top bit adds 128 to a signed byte, and makes it unsigned.
      for (uint8_t& byte : std::span(patches, is_signed ? count * depth_ : 0)) byte ^= 0x80;
      MultiplyBytes(patches, is_signed ? 128 : 0, count, *bytes_, columns, sums, inner_workers);
    } else {
      if (is_signed) {
        std::copy_n(reinterpret_cast<const int8_t*>(patches), count * depth_, wide);
      } else {
        std::copy_n(patches, count * depth_, wide);
      }
      MultiplyIntegers(wide, count, shorts_, columns, sums, inner_workers);
    }
    inner_workers.ParallelFor(count, [&](int64_t begin, int64_t end) {
      consume(first + begin, end - begin, sums + begin * columns);
    });
  };
  // The threads share one block if that is all there is, so that each reads a part of the filter.
  if (window.output_pixels() <= kPixelsInBlock) {
    run_block(0, window.output_pixels(), 0, workers);
    return absl::OkStatus();
  }
  workers.ParallelForWithThreadIndex(
      window.output_pixels(), [&](int64_t begin, int64_t end, int thread_index) {
        for (; begin < end; begin += kPixelsInBlock)
          run_block(begin, std::min(kPixelsInBlock, end - begin), thread_index, {});
      });
  return absl::OkStatus();
}

}  // namespace graphtap
