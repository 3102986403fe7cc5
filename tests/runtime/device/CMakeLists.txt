# A program of their own, so that it can travel to a GPU; see scripts/gpu-bundle.
graphtap_program(device_tests
  SOURCES ../../support/main.cc kernels_test.cc reports_test.cc steps_test.cc taps_test.cc
          test_device_test.cc trial_test.cc trouble_test.cc
  LIBRARIES graphtap::runtime GTest::gmock)
target_compile_options(device_tests PRIVATE -O0)

if(TARGET graphtap_cuda)
  add_library(graphtap_simulated_cuda MODULE simulated/libraries.cc simulated/runtime.cc)
  target_link_libraries(graphtap_simulated_cuda PRIVATE graphtap_cuda_host)
  target_compile_options(graphtap_simulated_cuda PRIVATE -O0)
  set_target_properties(graphtap_simulated_cuda PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/graphtap CXX_VISIBILITY_PRESET hidden)
  # It runs on the program's test device.
  set_target_properties(device_tests PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(device_tests graphtap_cuda graphtap_simulated_cuda)
endif()
