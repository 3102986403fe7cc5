target_sources(unit_tests PRIVATE dashboard_test.cc)
