#include "runtime/cuda/blas.h"

namespace graphtap::gpu {
namespace {

// Each attribute has a type of its own, which cublasLt.h gives; so every caller names T.
template <typename T>
absl::Status Set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name,
                 std::type_identity_t<T> value) {
  return Check(cublasLtMatmulDescSetAttribute(operation, name, &value, sizeof(value)),
               "cublasLtMatmulDescSetAttribute");
}

template <typename T>
absl::Status Set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name,
                 std::type_identity_t<T> value) {
  return Check(cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof(value)),
               "cublasLtMatrixLayoutSetAttribute");
}

template <typename T>
absl::Status Set(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t name,
                 std::type_identity_t<T> value) {
  return Check(cublasLtMatmulPreferenceSetAttribute(preference, name, &value, sizeof(value)),
               "cublasLtMatmulPreferenceSetAttribute");
}

absl::Status SetBias(cublasLtMatmulDesc_t operation, Address bias) {
  if (bias == 0) return absl::OkStatus();
  return Set<uint64_t>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
}

cublasLtEpilogue_t EpilogueFor(const Gemm::Problem& problem, bool has_bias) {
  if (problem.applies_gelu_tanh) {
    return has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  }
  return has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

// `rows` and `columns` are those of op(X). A layout describes X as it is stored.
absl::Status MakeLayout(const Gemm::Problem& problem, const Gemm::Operand& operand, int32_t rows,
                        int32_t columns, cublasLtMatrixLayout_t* layout) {
  if (operand.is_transposed) std::swap(rows, columns);
  RETURN_IF_FAILED(cublasLtMatrixLayoutCreate, layout,
                   problem.type == Type::kHalf ? CUDA_R_16F : CUDA_R_32F, rows, columns,
                   operand.leading);
  if (problem.batch == 1) return absl::OkStatus();
  RETURN_IF_ERROR(Set<int32_t>(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, problem.batch));
  return Set<int64_t>(*layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, operand.batch_stride);
}

Gemm::Operand ResultOf(const Gemm::Problem& problem) {
  return {false, problem.m, problem.m * problem.n};
}

// The first matrix is aligned to 256 bytes. The others of a batch may be less so.
uint32_t AlignmentOf(const Gemm::Problem& problem, const Gemm::Operand& operand) {
  const uint32_t stride = problem.batch == 1 ? 0 : operand.batch_stride;
  return 1U << std::countr_zero(stride * BytesOf(problem.type) | 256U);
}

}  // namespace

absl::Status Blas::Run(const Gemm& gemm, const CallSite& site) {
  auto plan = std::ranges::find_if(plans_, [&](const Plan& known) {
    return known.problem == gemm.problem && known.has_bias == (gemm.bias != 0);
  });
  if (plan == plans_.end()) {
    if (site.is_capturing) return absl::AbortedError("the product has no plan");
    ASSIGN_OR_RETURN(Plan made, MakePlan(gemm));
    if (plans_.size() == kMaxPlans) plans_.pop_back();
    plans_.push_front(std::move(made));
    plan = plans_.begin();
  }
  RETURN_IF_ERROR(SetBias(plan->operation, gemm.bias));
  const float alpha = 1;
  const float beta = gemm.c == 0 ? 0 : 1;
  RETURN_IF_FAILED(cublasLtMatmul, handle_, plan->operation, &alpha, PointerTo(gemm.a), plan->a,
                   PointerTo(gemm.b), plan->b, &beta, PointerTo(gemm.c == 0 ? gemm.d : gemm.c),
                   plan->result, PointerTo(gemm.d), plan->result, &plan->algorithm, site.workspace,
                   CallSite::kWorkspaceBytes, site.stream);
  return absl::OkStatus();
}

absl::StatusOr<Blas::Plan> Blas::MakePlan(const Gemm& gemm) {
  if (handle_ == nullptr) {
    const MutexLock lock(WholeDeviceMutex());
    RETURN_IF_FAILED(cublasLtCreate, handle_.place());
  }
  const Gemm::Problem& p = gemm.problem;
  Plan plan{p, gemm.bias != 0};
  const bool uses_tf32 = p.allow_tf32 && p.type == Type::kFloat;
  RETURN_IF_FAILED(cublasLtMatmulDescCreate, plan.operation.place(),
                   uses_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F);
  RETURN_IF_ERROR(Set<int32_t>(plan.operation, CUBLASLT_MATMUL_DESC_TRANSA,
                               p.a.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  RETURN_IF_ERROR(Set<int32_t>(plan.operation, CUBLASLT_MATMUL_DESC_TRANSB,
                               p.b.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  RETURN_IF_ERROR(
      Set<uint32_t>(plan.operation, CUBLASLT_MATMUL_DESC_EPILOGUE, EpilogueFor(p, plan.has_bias)));
  RETURN_IF_ERROR(SetBias(plan.operation, gemm.bias));  // The heuristic looks at its alignment.
  RETURN_IF_ERROR(MakeLayout(p, p.a, p.m, p.k, plan.a.place()));
  RETURN_IF_ERROR(MakeLayout(p, p.b, p.k, p.n, plan.b.place()));
  RETURN_IF_ERROR(MakeLayout(p, ResultOf(p), p.m, p.n, plan.result.place()));
  RETURN_IF_ERROR(ChooseAlgorithm(plan));
  return plan;
}

absl::Status Blas::ChooseAlgorithm(Plan& plan) {
  const Gemm::Problem& p = plan.problem;
  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
  RETURN_IF_FAILED(cublasLtMatmulPreferenceCreate, preference.place());
  RETURN_IF_ERROR(Set<uint64_t>(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                CallSite::kWorkspaceBytes));
  if (p.type == Type::kHalf) {  // Partial sums must not be rounded to half.
    RETURN_IF_ERROR(Set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  }
  for (const auto& [name, operand] : {std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, p.a),
                                      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, p.b},
                                      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, ResultOf(p)},
                                      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, ResultOf(p)}}) {
    RETURN_IF_ERROR(Set<uint32_t>(preference, name, AlignmentOf(p, operand)));
  }
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  RETURN_IF_FAILED(cublasLtMatmulAlgoGetHeuristic, handle_, plan.operation, plan.a, plan.b,
                   plan.result, plan.result, preference, 1, &best, &found);
  plan.algorithm = best.algo;
  return Check(found == 0 ? CUBLAS_STATUS_NOT_SUPPORTED : best.state,
               "cublasLtMatmulAlgoGetHeuristic");
}

}  // namespace graphtap::gpu
