target_sources(graphtap_runtime PRIVATE
  einsum_op.cc matmul_ops.cc product.cc solve_ops.cc)
