add_subdirectory(tensor)
if(GRAPHTAP_LOGS_ONLY)
  return()
endif()

graphtap_library(runtime
  SOURCES load/model_file.cc load/saved_model.cc
  PUBLIC graphtap::tensor absl::flat_hash_map absl::time
  PRIVATE graphtap::proto)

# docs/architecture.md gives the order in which these folders may include each other.
add_subdirectory(graph)
add_subdirectory(cpu)
add_subdirectory(checkpoint)
add_subdirectory(plan)
add_subdirectory(kernels)
add_subdirectory(passes)
add_subdirectory(device)
add_subdirectory(cuda)
add_subdirectory(taps)
add_subdirectory(session)
add_subdirectory(onnx)
add_subdirectory(workbench)
