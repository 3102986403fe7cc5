#pragma once

#include <deque>

#include "runtime/cuda/support.h"

namespace graphtap::gpu {

// One stream's use of cuBLASLt.
class Blas {
 public:
  absl::Status Run(const Gemm& gemm, const CallSite& site);

 private:
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  struct Plan {
    Gemm::Problem problem;
    bool has_bias = false;
    Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
    Layout a;
    Layout b;
    Layout result;  // C and D share this layout.
    cublasLtMatmulAlgo_t algorithm{};
  };

  absl::StatusOr<Plan> MakePlan(const Gemm& gemm);
  absl::Status ChooseAlgorithm(Plan& plan);

  Owned<cublasLtHandle_t, DestroyAlone<cublasLtDestroy, cublasLtHandle_t>> handle_;
  std::deque<Plan> plans_;
};

}  // namespace graphtap::gpu
