#include "runtime/kernels/nn/convolution.h"

#include "base/status.h"

namespace graphtap {

absl::Status Convolution::Run(const Window& window, ConvolutionTensors& tensors,
                              const Epilogue& epilogue, int threads) const {
  const ConvolutionTask task{unknown_, window, tensors, epilogue, cache_};
  const auto supports = [&](const ConvolutionAlgorithm& each) { return each.supports(task); };
  const ConvolutionAlgorithm& algorithm = *std::ranges::find_if(ConvolutionAlgorithms(), supports);
  ASSIGN_OR_RETURN(const PackedMatrices weights, algorithm.prepare(task));
  // Only the algorithms for floats can use more than one thread.
  const int64_t work =
      task.has_floats() ? ProductWork(window.output_pixels(), tensors.filter.size(), 1) : 0;
  return algorithm.run(task, weights, ThreadGroup(threads, work));
}

absl::StatusOr<RowLayer> Convolution::AsRowLayer(const Window& window, const Tensor& filter,
                                                 const Epilogue& epilogue) const {
  if (window.is_depthwise()) return RowLayer{window, epilogue, filter.values<float>().data()};
  ASSIGN_OR_RETURN(PackedMatrices packed, cache_.AsMatrix(filter));
  return RowLayer{window, epilogue, nullptr, std::move(packed)};
}

}  // namespace graphtap
