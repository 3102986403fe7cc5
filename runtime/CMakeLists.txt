add_subdirectory(tensor)
if(GRAPHTAP_LOGS_ONLY)
  return()
endif()

graphtap_library(runtime
  SOURCES compile.cc console_listener.cc executor.cc kernel.cc registry.cc session.cc
          graph/attr_value.cc graph/graph.cc graph/graph_builder.cc graph/graph_file.cc
          graph/node_types.cc graph/op_def.cc
          kernels/arithmetic_ops.cc kernels/array_ops.cc kernels/binary.cc kernels/cast_op.cc
          kernels/comparison_ops.cc kernels/indices.cc kernels/logging_ops.cc kernels/matmul_op.cc
          kernels/reduction_ops.cc kernels/unary_ops.cc kernels/variable_ops.cc
  PUBLIC graphtap::tensor absl::flat_hash_map
  PRIVATE graphtap::proto)
