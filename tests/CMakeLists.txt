find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

graphtap_program(unit_tests
  SOURCES support/logs.cc support/main.cc support/memory_file_system.cc
  LIBRARIES graphtap::daemon graphtap::reader graphtap::store GTest::gmock PkgConfig::hwy
            PkgConfig::zstd ZLIB::ZLIB absl::random_distributions)
foreach(folder base daemon dashboard http present program proto reader recorder runtime store writer)
  add_subdirectory(${folder})
endforeach()
# Tests take far longer to optimise than to run.
target_compile_options(unit_tests PRIVATE -O0)

foreach(benchmark make_requests soak writer_bench)
  graphtap_program(${benchmark}
    SOURCES bench/${benchmark}.cc
    LIBRARIES graphtap::writer graphtap::proto absl::str_format)
endforeach()
graphtap_program(onednn_bench SOURCES bench/onednn_bench.cc LIBRARIES graphtap::runtime)
graphtap_program(output_check_bench SOURCES bench/output_check_bench.cc
  LIBRARIES graphtap::recorder absl::str_format)
graphtap_program(drift_simulation SOURCES bench/drift_simulation.cc
  LIBRARIES graphtap::recorder graphtap::reader absl::random_distributions absl::str_format)
graphtap_program(grpc_echo SOURCES bench/grpc_echo.cc
  LIBRARIES ${GRPC_LIBRARY} ${GPR_LIBRARY} absl::synchronization ZLIB::ZLIB)
target_include_directories(grpc_echo SYSTEM PRIVATE ${GRPC_INCLUDE_DIR})
add_subdirectory(runtime/device)
add_subdirectory(fuzz)
