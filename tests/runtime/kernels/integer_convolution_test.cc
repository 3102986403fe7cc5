#include "runtime/cpu/integers/integer_convolution.h"

#include <random>

#include "tests/runtime/random_tensors.h"

namespace graphtap {
namespace {

// Returns bytes whose values, as the dtype reads them, are from `low` to `high`.
Tensor DrawBytes(DType dtype, const Shape& shape, int low, int high, std::mt19937& random) {
  Tensor tensor = Must(Tensor::Allocate(dtype, shape));
  for (char& byte : tensor.mutable_bytes())
    byte = static_cast<char>(std::uniform_int_distribution(low, high)(random));
  return tensor;
}

// Small weights are multiplied as bytes. Large ones would saturate those sums, and take 16 bits.
TEST(IntegerConvolutionTest, GivesTheSumsOfTheDefinitionForAnyWeights) {
  Window window{.batch = 2, .channels = 3, .output_channels = 19};
  window.axes[1] = {.input = 15, .size = 3, .stride = 2, .pad_before = 1, .output = 8};
  window.axes[2] = {.input = 9, .size = 3, .dilation = 2, .pad_before = 2, .output = 9};
  std::mt19937 random(1);
  for (const int largest : {60, 127}) {
    for (const bool is_signed : {false, true}) {
      const Tensor filter = DrawBytes(DType::kInt8, {3, 3, 3, 19}, -largest, largest, random);
      const Tensor input = is_signed ? DrawBytes(DType::kInt8, {2, 15, 9, 3}, -127, 127, random)
                                     : DrawBytes(DType::kUint8, {2, 15, 9, 3}, 0, 255, random);
      std::vector<int32_t> wanted(window.output_pixels() * 19);
      window.ForEachPosition([&](int64_t to, int64_t from, int64_t position) {
        for (int64_t i = 0; i < filter.dim(2) * filter.dim(3); ++i) {
          const int64_t at = from * 3 + i / 19;
          const int x = is_signed ? input.values<int8_t>()[at] : input.values<uint8_t>()[at];
          wanted[to * 19 + i % 19] += x * filter.values<int8_t>()[position * 3 * 19 + i];
        }
      });
      std::vector<int32_t> got(wanted.size());
      const auto keep = [&](int64_t first, int64_t count, const int32_t* sums) {
        std::copy_n(sums, count * 19, &got[first * 19]);
      };
      const auto convolution = Must(IntegerConvolution::Create(filter));
      EXPECT_EQ(convolution.Run(window, input, keep, ThreadGroup(2, 1 << 30)), absl::OkStatus());
      EXPECT_EQ(got, wanted) << "weights up to " << largest << ", signed: " << is_signed;
    }
  }
}

}  // namespace
}  // namespace graphtap
