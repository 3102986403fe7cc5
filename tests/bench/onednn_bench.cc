// Times graphtap's own convolutions and matrix products against those of the oneDNN that it is
// built with, on layers of common models. Both sides pack their weights beforehand.

#include <iostream>
#include <random>

#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include "runtime/cpu/gemm.h"
#include "runtime/cpu/onednn_versions.h"
#include "runtime/kernels/nn/convolution_algorithms.h"
#include "runtime/tensor/buffer_pool.h"

namespace graphtap {
namespace {

constexpr int64_t kMuchWork = int64_t{1} << 40;  // Enough for a group to take all its threads.

struct TimedLayer {
  const char* kind;
  int64_t pixels;  // Along each side of the input.
  int64_t channels;
  int64_t outputs;
  int64_t size;
  int64_t stride = 1;
  int64_t groups = 1;
};

constexpr auto kLayers = std::to_array<TimedLayer>({
    {"pointwise", 56, 64, 256, 1},
    {"pointwise", 56, 144, 24, 1},
    {"pointwise", 28, 512, 128, 1},
    {"pointwise", 14, 256, 1024, 1},
    {"pointwise", 7, 2048, 512, 1},
    {"first layer", 224, 3, 64, 7, 2},
    {"first layer", 224, 3, 32, 3, 2},
    {"depthwise", 112, 96, 96, 3, 2, 96},
    {"depthwise", 56, 144, 144, 3, 1, 144},
    {"depthwise", 14, 576, 576, 3, 1, 576},
    {"depthwise", 28, 240, 240, 5, 1, 240},
    {"winograd", 56, 64, 64, 3},
    {"winograd", 28, 128, 128, 3},
    {"winograd", 14, 256, 256, 3},
});

// Each has the rows, the depth and the columns.
constexpr auto kProducts = std::to_array<std::array<int64_t, 3>>(
    {{1, 784, 512}, {1, 2048, 1000}, {32, 512, 512}, {128, 256, 1024}, {128, 3072, 768}});

Tensor RandomFloats(const Shape& shape) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  Tensor tensor = *Tensor::Allocate(DType::kFloat, shape);
  for (float& value : tensor.mutable_values<float>())
    value = std::uniform_real_distribution<float>(-1, 1)(random);
  return tensor;
}

// The two take turns, and each one's best time counts.
void Compare(const std::string& name, int threads, absl::FunctionRef<void()> ours,
             absl::FunctionRef<void()> theirs) {
  const BufferPool::Owner pool = BufferPool::Create(kMaxTensorBytes);
  const auto best_of_many = [&](absl::FunctionRef<void()> run, absl::Duration best) {
    for (int i = 0; i < 20; ++i) {
      const BufferPool::Scope step(pool.get());
      const absl::Time start = absl::Now();
      run();
      best = std::min(best, absl::Now() - start);
    }
    return best;
  };
  absl::Duration our_time = absl::InfiniteDuration();
  absl::Duration their_time = absl::InfiniteDuration();
  for (int round = 0; round < 10; ++round) {
    our_time = best_of_many(ours, our_time);
    their_time = best_of_many(theirs, their_time);
  }
  std::cout << absl::StrFormat("%-40s %d thread(s) %8.1f us, oneDNN %8.1f us, ratio %.2f\n", name,
                               threads, absl::ToDoubleMicroseconds(our_time),
                               absl::ToDoubleMicroseconds(their_time),
                               absl::FDivDuration(our_time, their_time));
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

void TimeConvolution(const TimedLayer& layer, const ThreadGroup& workers) {
  const int64_t padding = layer.size / 2;
  const int64_t side = (layer.pixels + 2 * padding - layer.size) / layer.stride + 1;
  const WindowAxis axis{layer.pixels, layer.size, layer.stride, 1, padding, padding, side};
  const Window window{2,           {WindowAxis(), axis, axis}, 1, layer.channels, layer.outputs,
                      layer.groups};
  ConvolutionTensors tensors{
      RandomFloats({1, layer.pixels, layer.pixels, layer.channels}),
      RandomFloats({layer.size, layer.size, layer.channels / layer.groups, layer.outputs}),
      RandomFloats({1, side, side, layer.outputs})};
  const FilterCache cache(Unknown::kOutput, /*is_constant=*/true);
  const Epilogue none;
  const ConvolutionTask task{Unknown::kOutput, window, tensors, none, cache};
  const ConvolutionAlgorithm& chosen = *std::ranges::find_if(
      ConvolutionAlgorithms(), [&](const auto& algorithm) { return algorithm.supports(task); });
  const PackedMatrices weights = *chosen.prepare(task);
  Compare(
      absl::StrFormat("%s %dx%d/%d, %d px, %d to %d", layer.kind, layer.size, layer.size,
                      layer.stride, layer.pixels, layer.channels, layer.outputs),
      workers.size(), [&] { Require(chosen.run(task, weights, workers)); },
      [&] {
        Require(cache.onednn().Run(
            window, tensors.input.data(), [&] { return tensors.filter; }, tensors.output.data(),
            none, workers));
      });
}

void TimeProduct(int64_t rows, int64_t depth, int64_t columns, const ThreadGroup& workers) {
  Tensor left = RandomFloats({rows, depth});
  Tensor right = RandomFloats({depth, columns});
  Tensor out = RandomFloats({rows, columns});
  const PackedMatrices packed =
      *PackMatrices(right.values<float>().data(), 1, depth, columns, false);

  using Order = dnnl::memory::format_tag;
  workers.ConfigureOpenMp();
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const auto layout = [](const Tensor& matrix, Order order) {
    return dnnl::memory::desc({matrix.dim(0), matrix.dim(1)}, dnnl::memory::data_type::f32, order);
  };
  const auto wrap = [&](Tensor& matrix) {
    return dnnl::memory(layout(matrix, Order::ab), engine, matrix.mutable_data());
  };
  const auto description = onednn::Describe<dnnl::matmul>(
      engine, dnnl::primitive_attr(),
      std::tuple(layout(left, Order::ab), layout(right, Order::any), layout(out, Order::ab)));
  dnnl::memory plain = wrap(right);
  dnnl::memory reordered(description.weights_desc(), engine);
  dnnl::reorder(plain, reordered).execute(stream, plain, reordered);
  const dnnl::matmul product(description);
  const onednn::Arguments arguments = {
      {DNNL_ARG_SRC, wrap(left)}, {DNNL_ARG_WEIGHTS, reordered}, {DNNL_ARG_DST, wrap(out)}};
  Compare(
      absl::StrFormat("product %d x %d x %d", rows, depth, columns), workers.size(),
      [&] {
        MultiplyPacked(left.values<float>().data(), rows, packed.matrix(0), {},
                       out.mutable_values<float>().data(), workers);
      },
      [&] { product.execute(stream, arguments); });
}

void TimeEverything() {
  std::cout << "oneDNN " << dnnl::version()->major << "." << dnnl::version()->minor << "\n";
  for (const int threads : {1, 2}) {
    const ThreadGroup workers(threads, kMuchWork);
    for (const TimedLayer& layer : kLayers) TimeConvolution(layer, workers);
    for (const auto& [rows, depth, columns] : kProducts) TimeProduct(rows, depth, columns, workers);
  }
}

}  // namespace
}  // namespace graphtap

int main() try {
  graphtap::TimeEverything();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
