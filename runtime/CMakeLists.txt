add_subdirectory(tensor)
if(GRAPHTAP_LOGS_ONLY)
  return()
endif()

graphtap_library(runtime
  SOURCES console_listener.cc kernel.cc model_file.cc registry.cc resources.cc saved_model.cc
          graph/attr_value.cc graph/function_def.cc graph/names.cc
          graph/function_library.cc graph/graph.cc graph/graph_builder.cc
          graph/graph_file.cc graph/node_types.cc graph/op_def.cc graph/op_signature.cc
          passes/batch_norm.cc passes/chains.cc passes/fold.cc passes/formulas.cc passes/layers.cc
          passes/casts.cc passes/int8.cc passes/layout.cc
          passes/merge.cc passes/padding.cc passes/passes.cc passes/pattern.cc passes/tails.cc
          plan/body.cc plan/callees.cc plan/compile.cc plan/emit.cc plan/lower.cc plan/plan.cc
          plan/schedule.cc plan/session.cc plan/step.cc plan/subgraph.cc
  PUBLIC graphtap::tensor absl::flat_hash_map absl::time
  PRIVATE graphtap::proto)

add_subdirectory(cpu)
add_subdirectory(device)
add_subdirectory(cuda)
add_subdirectory(checkpoint)
add_subdirectory(kernels)
add_subdirectory(onnx)
add_subdirectory(taps)
add_subdirectory(workbench)
