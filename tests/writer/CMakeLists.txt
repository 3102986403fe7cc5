target_sources(unit_tests PRIVATE
  fault_sweep_test.cc limits_test.cc retention_test.cc removal_test.cc run_writer_test.cc trouble_test.cc)
