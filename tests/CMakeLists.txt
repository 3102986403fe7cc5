find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

graphtap_program(unit_tests
  SOURCES support/logs.cc support/main.cc support/memory_file_system.cc
          base/base_test.cc
          daemon/config_test.cc daemon/dashboard_test.cc daemon/jobs_test.cc daemon/rest_test.cc
          daemon/stream_test.cc
          proto/record_reader_test.cc
          reader/compressed_test.cc reader/events_test.cc reader/follower_model_test.cc
          reader/follower_test.cc reader/live_test.cc reader/queries_test.cc
          runtime/checkpoint_test.cc runtime/control_flow_test.cc runtime/graph_test.cc
          runtime/kernels_test.cc runtime/npy_test.cc runtime/passes_test.cc
          runtime/saved_model_test.cc runtime/session_test.cc runtime/subscribe_test.cc
          runtime/onnx_test.cc runtime/workbench_test.cc
          runtime/kernels/array_test.cc runtime/kernels/image_test.cc runtime/kernels/lists_test.cc
          runtime/kernels/math_test.cc runtime/kernels/quantize_test.cc
          runtime/kernels/random_test.cc runtime/kernels/sparse_test.cc
          runtime/kernels/state_test.cc runtime/kernels/summary_test.cc
          runtime/kernels/text_test.cc runtime/kernels/vector_test.cc
          store/block_cache_test.cc
          writer/fault_sweep_test.cc writer/limits_test.cc writer/retention_test.cc
          writer/run_writer_test.cc writer/trouble_test.cc
  LIBRARIES graphtap::daemon graphtap::reader graphtap::store GTest::gmock PkgConfig::hwy
            PkgConfig::zstd ZLIB::ZLIB)
# Tests take far longer to optimise than to run.
target_compile_options(unit_tests PRIVATE -O0)

foreach(benchmark soak writer_bench)
  graphtap_program(${benchmark}
    SOURCES bench/${benchmark}.cc
    LIBRARIES graphtap::writer graphtap::proto absl::str_format)
endforeach()
add_subdirectory(device)
add_subdirectory(fuzz)
