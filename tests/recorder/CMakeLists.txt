target_sources(unit_tests PRIVATE output_check_test.cc run_step_test.cc)
