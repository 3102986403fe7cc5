#include "runtime/cpu/row_pipeline.h"

#include <bit>

#include "base/status.h"
#include "runtime/cpu/depthwise.h"
#include "runtime/cpu/window_loops.h"

namespace graphtap {
namespace {

constexpr int64_t kPatchesAtOnce = 60;

int64_t OutputRowSize(const Window& window) {
  return window.axes[2].output * window.output_channels;
}

int64_t WholeCacheLines(int64_t floats) { return (floats + 15) / 16 * 16; }

// One thread's rings of rows.
class Pipeline {
 public:
  explicit Pipeline(std::span<const RowLayer> layers) : layers_(layers) {
    for (size_t i = 1; i < layers.size(); ++i) {
      const WindowAxis& height = layers[i].window.axes[1];
      const auto rows =
          static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(height.span(), height.input)));
      const int64_t row_size = WholeCacheLines(OutputRowSize(layers[i - 1].window));
      rings_[i] = {patches_offset_, row_size, rows - 1};
      patches_offset_ += rows * row_size;
    }
  }

  int64_t ScratchFloats() const {
    int64_t depth = 0;
    for (const RowLayer& layer : layers_) {
      if (NeedsPatches(layer)) depth = std::max(depth, layer.packed_filter.matrix(0).depth);
    }
    return patches_offset_ + WholeCacheLines(kPatchesAtOnce * depth + kPatchOverrun);
  }

  // Makes the rows [begin, end) of the last layer, counted through all the images.
  void Run(const float* input, float* out, int64_t begin, int64_t end, float* scratch) {
    scratch_ = scratch;
    const Window& first = layers_.front().window;
    const RowLayer& last = layers_.back();
    const int64_t input_row_size = first.axes[2].input * first.channels;
    for (int64_t row = begin; row < end; ++row) {
      const auto [image, y] = std::div(row, last.window.axes[1].output);
      if (row == begin || y == 0) {
        image_ = {input + image * first.axes[1].input * input_row_size, input_row_size};
        for (Ring& ring : rings_) ring.next_row = 0;
      }
      const int64_t at = row * OutputRowSize(last.window);
      MakeRow(layers_.size() - 1, y, last.epilogue.From(at), out + at);
    }
  }

 private:
  struct Ring {
    int64_t offset = 0;
    int64_t row_size = 0;
    int64_t mask = 0;
    int64_t next_row = 0;
  };

  static bool NeedsPatches(const RowLayer& layer) {
    return layer.depthwise_filter == nullptr &&
           (!layer.window.is_pointwise() || layer.window.axes[2].stride > 1);
  }

  // Has the layer before make what row `y` of this one reads.
  ImageRows InputFor(size_t index, int64_t y) {
    if (index == 0) return image_;
    const WindowAxis& height = layers_[index].window.axes[1];
    Ring& ring = rings_[index];
    float* const first = scratch_ + ring.offset;
    const int64_t end = std::min(height.Origin(y) + height.span(), height.input);
    for (int64_t& row = ring.next_row = std::max(ring.next_row, height.Origin(y)); row < end; ++row)
      MakeRow(index - 1, row, layers_[index - 1].epilogue,
              first + (row & ring.mask) * ring.row_size);
    return {first, ring.row_size, ring.mask};
  }

  void MakeRow(size_t index, int64_t y, const Epilogue& epilogue, float* out) {
    const RowLayer& layer = layers_[index];
    const Window& window = layer.window;
    const ImageRows input = InputFor(index, y);
    if (layer.depthwise_filter != nullptr)
      return ConvolveDepthwiseRow(window, input, y, layer.depthwise_filter, epilogue, out);
    const int64_t width = window.axes[2].output;
    const PackedMatrix filter = layer.packed_filter.matrix(0);
    if (!NeedsPatches(layer)) {
      return MultiplyPacked(input.At(window.axes[1].Origin(y)), width, filter, epilogue, out,
                            ThreadGroup());
    }
    float* const patches = scratch_ + patches_offset_;
    for (int64_t x = 0; x < width; x += kPatchesAtOnce) {
      const int64_t count = std::min(width - x, kPatchesAtOnce);
      const int64_t at = x * window.output_channels;
      GatherPatches(window, input, y, x, x + count, patches);
      MultiplyPacked(patches, count, filter, epilogue.From(at), out + at, ThreadGroup());
    }
  }

  std::span<const RowLayer> layers_;
  std::array<Ring, kMaxRowLayers> rings_;  // Each holds the input of the layer of that index.
  int64_t patches_offset_ = 0;
  ImageRows image_;
  float* scratch_ = nullptr;
};

}  // namespace

bool SuitsRowPipeline(const Window& window) {
  return window.rank == 2 && (window.is_depthwise() || window.is_pointwise() ||
                              (window.groups == 1 && window.channels < kTooManyChannelsToGather));
}

absl::Status ConvolveRowByRow(std::span<const RowLayer> layers, const float* input, float* out,
                              const ThreadGroup& workers) {
  const Pipeline pipeline(layers);
  ASSIGN_OR_RETURN(Tensor scratch,
                   Tensor::Allocate(DType::kFloat, {workers.size(), pipeline.ScratchFloats()}));
  const Window& last = layers.back().window;
  workers.ParallelForWithThreadIndex(
      last.batch * last.axes[1].output, [&](int64_t begin, int64_t end, int thread_index) {
        Pipeline(pipeline).Run(
            input, out, begin, end,
            scratch.mutable_values<float>().data() + thread_index * scratch.dim(1));
      });
  return absl::OkStatus();
}

}  // namespace graphtap
