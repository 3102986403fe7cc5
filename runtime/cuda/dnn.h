#pragma once

#include <deque>

#include "runtime/cuda/support.h"

namespace graphtap::gpu {

// cuDNN loads its parts as it needs them, and aborts the process if one is missing. This loads them
// beforehand.
absl::Status LoadCudnnParts();

// One stream's use of cuDNN.
class Dnn {
 public:
  absl::Status Run(const Convolve& convolve, const CallSite& site);

 private:
  struct Images {
    absl::Status Describe(const Geometry& g);

    Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> in;
    Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> out;
  };
  struct Plan {
    Geometry geometry;
    bool allow_tf32 = false;
    Images images;
    Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> filter;
    Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution;
    cudnnConvolutionFwdAlgo_t algorithm{};
  };

  absl::Status Open(const CallSite& site);
  absl::StatusOr<Plan> MakePlan(const Convolve& convolve, const CallSite& site);
  absl::Status FindAlgorithm(const Convolve& convolve, const CallSite& site, cudnnMathType_t math,
                             Plan& plan);

  Owned<cudnnHandle_t, DestroyAlone<cudnnDestroy, cudnnHandle_t>> handle_;
  std::deque<Plan> plans_;
};

}  // namespace graphtap::gpu
