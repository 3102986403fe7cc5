find_package(Eigen3 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_library(DNNL_LIBRARY dnnl)
if(NOT DNNL_LIBRARY)
  message(FATAL_ERROR "graphtap's runtime needs oneDNN (libdnnl-dev). To build only the reader and "
                      "the writer, set GRAPHTAP_LIBRARIES to \"reader;writer\".")
endif()
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)

set(vector_sources depthwise.cc gemm.cc scan.cc vector_math.cc window_loops.cc winograd.cc
  integers/integer_gemm.cc integers/quantize.cc)
target_sources(graphtap_runtime PRIVATE
  eigen_gemm.cc instruction_sets.cc onednn_convolution.cc row_pipeline.cc statistics.cc
  thread_group.cc window.cc integers/byte_gemm.cc integers/integer_convolution.cc ${vector_sources})
# Eigen must not start threads of its own, outside the process's budget.
set_source_files_properties(eigen_gemm.cc TARGET_DIRECTORY graphtap_runtime
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS EIGEN_DONT_PARALLELIZE)
# The vector code is built for AVX-512, for AVX2, for NEON, and for any CPU. Each release of Highway
# has more targets, and each target would lengthen the build.
set(targets "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_SCALAR))")
# For any CPU it uses Highway's scalar target, because the emulated vectors give 0 for x / 0.
set_source_files_properties(${vector_sources} TARGET_DIRECTORY graphtap_runtime
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS "${targets};HWY_BROKEN_EMU128=1")
# Only one file is compiled for OpenMP, so that the others can share the precompiled header.
set_source_files_properties(thread_group.cc TARGET_DIRECTORY graphtap_runtime
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_FLAGS "${OpenMP_CXX_FLAGS}")
target_link_libraries(graphtap_runtime PRIVATE
  ${DNNL_LIBRARY} $<BUILD_INTERFACE:Eigen3::Eigen> $<LINK_ONLY:OpenMP::OpenMP_CXX> PkgConfig::hwy)
