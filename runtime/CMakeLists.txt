add_subdirectory(tensor)
if(GRAPHTAP_LOGS_ONLY)
  return()
endif()

graphtap_library(runtime
  SOURCES model_file.cc saved_model.cc
  PUBLIC graphtap::tensor absl::flat_hash_map absl::time
  PRIVATE graphtap::proto)

# The folders are listed lowest first, and each includes only those before it. The files of this
# folder, which load models, come between onnx and workbench.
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
