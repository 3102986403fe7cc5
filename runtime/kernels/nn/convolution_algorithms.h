// The ways to compute a convolution on the CPU. To add one, add an entry to the list.
#pragma once

#include <mutex>

#include "runtime/cpu/onednn_convolution.h"
#include "runtime/cpu/row_pipeline.h"
#include "runtime/kernels/matrix/packed_weights.h"

namespace graphtap {

// Two of these are given, and the third is allocated and is to be filled. All three have the same
// dtype, which is float, double or int64.
struct ConvolutionTensors {
  Tensor input;
  Tensor filter;
  Tensor output;
};

// Keeps what the algorithms have worked out about one node's filter, if that is constant.
// Thread-safe.
class FilterCache {
 public:
  FilterCache(Unknown unknown, bool is_constant)
      : as_matrix_(is_constant), for_winograd_(is_constant), onednn_(unknown, is_constant) {}

  bool is_constant() const { return as_matrix_.is_constant(); }

  // Returns whether every weight is finite, and small enough for Winograd's transform.
  bool IsBounded(const Tensor& filter) const;

  // Returns the filter as the right side of a product, with a column for each output channel.
  absl::StatusOr<PackedMatrices> AsMatrix(const Tensor& filter) const;

  absl::StatusOr<PackedMatrices> ForWinograd(const Tensor& filter) const;
  const OneDnnConvolution& onednn() const { return onednn_; }

 private:
  const PackedWeights as_matrix_;
  const PackedWeights for_winograd_;
  const OneDnnConvolution onednn_;
  mutable std::once_flag is_scanned_;
  mutable bool is_bounded_ = false;
};

// One convolution to compute.
struct ConvolutionTask {
  // Returns whether the tensors are floats and none is empty, as all but one algorithm require.
  bool has_floats() const {
    return tensors.input.dtype() == DType::kFloat && tensors.input.size() > 0 &&
           tensors.filter.size() > 0 && tensors.output.size() > 0;
  }

  Unknown unknown;
  const Window& window;
  ConvolutionTensors& tensors;
  const Epilogue& epilogue;
  const FilterCache& cache;
};

struct ConvolutionAlgorithm {
  // Returns whether the algorithm gets the task right, and is worth using for it.
  bool (*supports)(const ConvolutionTask& task);

  // Returns the filter in the form that `run` reads, or nothing if `run` reads it as it is.
  absl::StatusOr<PackedMatrices> (*prepare)(const ConvolutionTask& task);

  // Fills the unknown tensor. `weights` is what `prepare` returned.
  absl::Status (*run)(const ConvolutionTask& task, const PackedMatrices& weights,
                      const ThreadGroup& workers);
};

// Returns the algorithms, fastest first. The last one supports every task.
std::span<const ConvolutionAlgorithm> ConvolutionAlgorithms();

}  // namespace graphtap
