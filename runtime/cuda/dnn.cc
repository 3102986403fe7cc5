#include "runtime/cuda/dnn.h"

#include <dlfcn.h>

namespace graphtap::gpu {
namespace {

// Scaling factors are floats for tensors of half too.
constexpr float kOne = 1;
constexpr float kZero = 0;

cudnnDataType_t DataTypeOf(const Geometry& g) {
  return g.type == Type::kHalf ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

// For floats, cuDNN's default is TF32.
cudnnMathType_t MathFor(const Convolve& convolve) {
  if (convolve.geometry.type == Type::kHalf) return CUDNN_TENSOR_OP_MATH;
  return convolve.allow_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH;
}

// Winograd's and the FFT mix the pixels of a tile, which spreads a NaN to outputs that do not
// depend on it, and turns an infinity into NaN.
bool IsPlainSum(cudnnConvolutionFwdAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
}

}  // namespace

absl::Status LoadCudnnParts() {
  for (const char* const part :
       {"graph", "ops", "cnn", "heuristic", "engines_precompiled", "engines_runtime_compiled"}) {
    const std::string name = absl::StrCat("libcudnn_", part, ".so.", CUDNN_MAJOR);
    if (dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL) == nullptr)
      return absl::FailedPreconditionError(absl::StrCat("cuDNN is incomplete: ", dlerror()));
  }
  return absl::OkStatus();
}

absl::Status Dnn::Images::Describe(const Geometry& g) {
  RETURN_IF_FAILED(cudnnCreateTensorDescriptor, in.place());
  RETURN_IF_FAILED(cudnnCreateTensorDescriptor, out.place());
  RETURN_IF_FAILED(cudnnSetTensor4dDescriptor, in, CUDNN_TENSOR_NHWC, DataTypeOf(g), g.batch,
                   g.channels, g.height.input, g.width.input);
  RETURN_IF_FAILED(cudnnSetTensor4dDescriptor, out, CUDNN_TENSOR_NHWC, DataTypeOf(g), g.batch,
                   g.output_channels, g.height.output, g.width.output);
  return absl::OkStatus();
}

absl::Status Dnn::Open(const CallSite& site) {
  if (handle_ != nullptr) return absl::OkStatus();
  const MutexLock lock(WholeDeviceMutex());
  RETURN_IF_FAILED(cudnnCreate, handle_.place());
  RETURN_IF_FAILED(cudnnSetStream, handle_, site.stream);
  return absl::OkStatus();
}

absl::Status Dnn::Run(const Convolve& convolve, const CallSite& site) {
  auto plan = std::ranges::find_if(plans_, [&](const Plan& known) {
    return known.geometry == convolve.geometry && known.allow_tf32 == convolve.allow_tf32;
  });
  if (plan == plans_.end()) {
    if (site.is_capturing) return absl::AbortedError("the convolution has no plan");
    ASSIGN_OR_RETURN(Plan made, MakePlan(convolve, site));
    if (plans_.size() == kMaxPlans) plans_.pop_back();
    plans_.push_front(std::move(made));
    plan = plans_.begin();
  }
  RETURN_IF_FAILED(cudnnConvolutionForward, handle_, &kOne, plan->images.in, PointerTo(convolve.in),
                   plan->filter, PointerTo(convolve.filter), plan->convolution, plan->algorithm,
                   site.workspace, CallSite::kWorkspaceBytes, &kZero, plan->images.out,
                   PointerTo(convolve.out));
  return absl::OkStatus();
}

absl::StatusOr<Dnn::Plan> Dnn::MakePlan(const Convolve& convolve, const CallSite& site) {
  RETURN_IF_ERROR(Open(site));
  const Geometry& g = convolve.geometry;
  Plan plan{g, convolve.allow_tf32};
  RETURN_IF_ERROR(plan.images.Describe(g));
  RETURN_IF_FAILED(cudnnCreateFilterDescriptor, plan.filter.place());
  RETURN_IF_FAILED(cudnnSetFilter4dDescriptor, plan.filter, DataTypeOf(g), CUDNN_TENSOR_NHWC,
                   g.output_channels, g.channels / g.groups, g.height.size, g.width.size);
  RETURN_IF_FAILED(cudnnCreateConvolutionDescriptor, plan.convolution.place());
  RETURN_IF_FAILED(cudnnSetConvolution2dDescriptor, plan.convolution, g.height.pad, g.width.pad,
                   g.height.stride, g.width.stride, g.height.dilation, g.width.dilation,
                   CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  RETURN_IF_FAILED(cudnnSetConvolutionGroupCount, plan.convolution, g.groups);
  RETURN_IF_FAILED(cudnnSetConvolutionMathType, plan.convolution, MathFor(convolve));
  RETURN_IF_ERROR(FindAlgorithm(convolve, site, MathFor(convolve), plan));
  return plan;
}

// Times each algorithm on the command's own tensors. That writes the output, which is due next.
absl::Status Dnn::FindAlgorithm(const Convolve& convolve, const CallSite& site,
                                cudnnMathType_t math, Plan& plan) {
  // An algorithm can come twice: with our math type, and with the default.
  std::array<cudnnConvolutionFwdAlgoPerf_t, 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> all{};
  int count = 0;
  RETURN_IF_FAILED(cudaStreamSynchronize, site.stream);
  const MutexLock lock(WholeDeviceMutex());
  RETURN_IF_FAILED(cudnnFindConvolutionForwardAlgorithmEx, handle_, plan.images.in,
                   PointerTo(convolve.in), plan.filter, PointerTo(convolve.filter),
                   plan.convolution, plan.images.out, PointerTo(convolve.out),
                   static_cast<int>(all.size()), &count, all.data(), site.workspace,
                   CallSite::kWorkspaceBytes);
  RETURN_IF_FAILED(cudnnSetConvolutionMathType, plan.convolution, math);
  // The fastest come first. Ours is the math type that will run, so its timings count most.
  const std::span tried = std::span(all).first(count);
  std::ranges::stable_partition(tried, [&](const auto& trial) { return trial.mathType == math; });
  for (const cudnnConvolutionFwdAlgoPerf_t& trial : tried) {
    size_t bytes = 0;
    if (trial.status == CUDNN_STATUS_SUCCESS && IsPlainSum(trial.algo) &&
        cudnnGetConvolutionForwardWorkspaceSize(handle_, plan.images.in, plan.filter,
                                                plan.convolution, plan.images.out, trial.algo,
                                                &bytes) == CUDNN_STATUS_SUCCESS &&
        bytes <= CallSite::kWorkspaceBytes) {
      plan.algorithm = trial.algo;
      return absl::OkStatus();
    }
  }
  return Check(CUDNN_STATUS_NOT_SUPPORTED, "cudnnFindConvolutionForwardAlgorithmEx");
}

}  // namespace graphtap::gpu
