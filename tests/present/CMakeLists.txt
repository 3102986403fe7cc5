target_sources(unit_tests PRIVATE json_line_test.cc json_test.cc numbers_test.cc)
