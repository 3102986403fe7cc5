target_sources(unit_tests PRIVATE
  base_test.cc)
