# The plugin, if there is a toolkit. The programs load it as they run, so they need no driver.

option(GRAPHTAP_CUDA "Build the CUDA plugin if CUDA Toolkit 13 and cuDNN 9 are found" ON)
set(GRAPHTAP_CUDA_ARCHITECTURES 75 80 90 CACHE STRING
    "Machine code for each, and PTX for the last, which newer GPUs compile as they load it")
if(NOT GRAPHTAP_CUDA OR GRAPHTAP_SANITIZE)
  return()
endif()

find_package(CUDAToolkit 13 QUIET)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDNN_LIBRARY libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NOT CUDAToolkit_FOUND OR NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  message(STATUS "No CUDA Toolkit 13 with cuDNN 9, so the GPU plugin is left out")
  return()
endif()

foreach(number IN LISTS GRAPHTAP_CUDA_ARCHITECTURES)
  list(APPEND codes --generate-code=arch=compute_${number},code=sm_${number})
  set(ptx --generate-code=arch=compute_${number},code=compute_${number})
endforeach()

# A command of our own, because CMake 3.25.1 cannot ask nvcc for C++20.
add_custom_command(OUTPUT kernels.o DEPFILE kernels.d DEPENDS kernels.cu VERBATIM
  COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -O3 -lineinfo
          --expt-relaxed-constexpr --Werror=all-warnings ${codes} ${ptx} -ccbin ${CMAKE_CXX_COMPILER}
          -Xcompiler=-fPIC,-fvisibility=hidden -I${PROJECT_SOURCE_DIR} -MD -MF kernels.d
          -c ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o kernels.o)

# Apart from the rest, because the tests link it to a simulation.
add_library(graphtap_cuda_host OBJECT blas.cc dnn.cc plugin.cc stream.cc support.cc)
target_include_directories(graphtap_cuda_host PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/base/include)
target_include_directories(graphtap_cuda_host SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR})
target_link_libraries(graphtap_cuda_host PUBLIC CUDA::cublasLt ${CUDNN_LIBRARY} absl::statusor
                      absl::str_format absl::time ${CMAKE_DL_LIBS})
set_target_properties(graphtap_cuda_host PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_library(graphtap_cuda MODULE kernels.o)
target_link_libraries(graphtap_cuda PRIVATE graphtap_cuda_host CUDA::cudart_static)
target_link_options(graphtap_cuda PRIVATE LINKER:--no-undefined)
set_target_properties(graphtap_cuda PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/graphtap
  LINKER_LANGUAGE CXX
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS graphtap_cuda DESTINATION lib/graphtap COMPONENT cuda)
