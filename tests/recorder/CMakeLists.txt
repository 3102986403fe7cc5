target_sources(unit_tests PRIVATE run_step_test.cc)
