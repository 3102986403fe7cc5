target_sources(unit_tests PRIVATE json_test.cc numbers_test.cc)
