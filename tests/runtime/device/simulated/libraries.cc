#include "runtime/cuda/support.h"
#include "runtime/device/testing/execution.h"
#include "tests/runtime/device/simulated/simulation.h"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

struct cublasLtContext {};
struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace graphtap::gpu {
namespace {

void Insist(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

template <typename T>
T Get(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name) {
  T value{};
  size_t bytes = 0;
  Insist(cublasLtMatmulDescGetAttribute(operation, name, &value, sizeof(value), &bytes) == 0,
         "an operation's attribute");
  return value;
}

template <typename T>
int32_t Get(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name) {
  T value{};
  size_t bytes = 0;
  Insist(cublasLtMatrixLayoutGetAttribute(layout, name, &value, sizeof(value), &bytes) == 0,
         "a layout's attribute");
  return static_cast<int32_t>(value);
}

struct Matrix {
  Matrix(cublasLtMatrixLayout_t layout, int32_t operation)
      : operand{operation == CUBLAS_OP_T, Get<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD),
                Get<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)},
        rows(Get<uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS)),
        columns(Get<uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS)),
        batch(Get<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)),
        type(Get<uint32_t>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE) == CUDA_R_16F ? Type::kHalf
                                                                              : Type::kFloat) {
    if (operand.is_transposed) std::swap(rows, columns);
  }

  Gemm::Operand operand;
  int32_t rows;  // Of op(X).
  int32_t columns;
  int32_t batch;
  Type type;
};

struct Image {
  explicit Image(cudnnTensorDescriptor_t descriptor) {
    std::array<int, 4> strides{};
    Insist(cudnnGetTensor4dDescriptor(descriptor, &type, &n, &c, &h, &w, &strides[0], &strides[1],
                                      &strides[2], &strides[3]) == 0 &&
               strides == std::array{h * w * c, 1, w * c, c},
           "an image is NHWC");
  }

  cudnnDataType_t type{};
  int n = 0;
  int c = 0;
  int h = 0;
  int w = 0;
};

// `expected` is the output's size, as cuDNN works it out.
Geometry Between(const Image& in, const Image& out, const std::array<int, 4>& expected) {
  Insist(expected == std::array{out.n, out.c, out.h, out.w}, "the output has cuDNN's size");
  return {in.type == CUDNN_DATA_HALF ? Type::kHalf : Type::kFloat,
          in.n,
          in.c,
          out.c,
          1,
          {.input = in.h, .dilation = 1, .output = out.h},
          {.input = in.w, .dilation = 1, .output = out.w}};
}

}  // namespace

extern "C" {

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t out,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* count) {
  *results = {};
  *count = IsRefused(Gemm{{.n = Matrix(out, CUBLAS_OP_N).columns}}) ? 0 : 1;
  return handle == nullptr ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t*,
                              void* workspace, size_t, cudaStream_t stream) {
  const Matrix left(a_layout, Get<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA));
  const Matrix right(b_layout, Get<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB));
  const Matrix out(d_layout, CUBLAS_OP_N);
  Insist(left.rows == out.rows && left.columns == right.rows && right.columns == out.columns &&
             left.batch == out.batch && right.batch == out.batch,
         "the sizes agree");
  Insist(c_layout == d_layout && out.operand.leading == out.rows &&
             (out.batch == 1 || out.operand.batch_stride == out.rows * out.columns),
         "the result is packed");
  Insist(*static_cast<const float*>(alpha) == 1 && c != nullptr && workspace != nullptr,
         "the arguments");
  Insist(Get<int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) == CUBLAS_COMPUTE_32F,
         "no test asks for TF32");
  Gemm gemm{{out.type, false, out.rows, out.columns, left.columns, out.batch, left.operand,
             right.operand},
            AddressIn(a),
            AddressIn(b),
            *static_cast<const float*>(beta) == 0 ? 0 : AddressIn(c),
            0,
            AddressIn(d)};
  const auto epilogue = Get<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
  if ((epilogue & CUBLASLT_EPILOGUE_BIAS) != 0)
    gemm.bias = Get<Address>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  Insist((epilogue & CUBLASLT_EPILOGUE_RELU) == 0, "no ReLU, which would turn NaN into 0");
  gemm.problem.applies_gelu_tanh = (epilogue & CUBLASLT_EPILOGUE_GELU) != 0;
  return Simulate({gemm}, stream) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                 : CUBLAS_STATUS_EXECUTION_FAILED;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

// Only the last of these is fit to run.
cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t, const void*, cudnnFilterDescriptor_t,
    const void*, cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t, void*, int,
    int* count, cudnnConvolutionFwdAlgoPerf_t* results, void*, size_t) {
  Insist(!IsCapturing(handle->stream), "nothing is measured during a capture");
  cudnnMathType_t math{};
  cudnnGetConvolutionMathType(convolution, &math);
  results[0] = {.algo = CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, .mathType = math};
  results[1] = {.algo = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                .status = CUDNN_STATUS_NOT_SUPPORTED,
                .mathType = math};
  results[2] = {.algo = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, .mathType = math};
  results[3] = {.algo = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, .mathType = CUDNN_DEFAULT_MATH};
  results[4] = {.algo = CUDNN_CONVOLUTION_FWD_ALGO_GEMM, .mathType = math};
  *count = 5;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t,
    cudnnTensorDescriptor_t, cudnnConvolutionFwdAlgo_t algorithm, size_t* bytes) {
  *bytes = algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM ? SIZE_MAX : 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t in, const void* x,
                                      cudnnFilterDescriptor_t filter, const void* w,
                                      cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t algorithm, void*, size_t,
                                      const void* beta, cudnnTensorDescriptor_t out, void* y) {
  std::array<int, 4> size{};
  cudnnGetConvolution2dForwardOutputDim(convolution, in, filter, &size[0], &size[1], &size[2],
                                        &size[3]);
  Geometry g = Between(Image(in), Image(out), size);
  cudnnConvolutionMode_t mode{};
  cudnnDataType_t type{};
  cudnnTensorFormat_t format{};
  cudnnMathType_t math{};
  int depth = 0;
  cudnnGetFilter4dDescriptor(filter, &type, &format, &g.output_channels, &depth, &g.height.size,
                             &g.width.size);
  cudnnGetConvolution2dDescriptor(convolution, &g.height.pad, &g.width.pad, &g.height.stride,
                                  &g.width.stride, &g.height.dilation, &g.width.dilation, &mode,
                                  &type);
  cudnnGetConvolutionGroupCount(convolution, &g.groups);
  cudnnGetConvolutionMathType(convolution, &math);
  Insist(format == CUDNN_TENSOR_NHWC && mode == CUDNN_CROSS_CORRELATION &&
             depth * g.groups == g.channels,
         "the filter's layout");
  Insist(type == CUDNN_DATA_FLOAT && (g.type == Type::kHalf || math == CUDNN_FMA_MATH),
         "no test asks for TF32");
  Insist(algorithm == CUDNN_CONVOLUTION_FWD_ALGO_GEMM, "the algorithm is fit to run");
  Insist(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
         "no scaling");
  const Convolve convolve{g, false, AddressIn(x), AddressIn(w), AddressIn(y)};
  // cuDNN finds out that a grid is too large only as it launches the kernel.
  return !IsRefused(convolve) && Simulate({convolve}, handle->stream) == cudaSuccess
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_EXECUTION_FAILED;
}

}  // extern "C"
}  // namespace graphtap::gpu

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
