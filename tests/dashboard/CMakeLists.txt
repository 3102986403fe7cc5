target_sources(unit_tests PRIVATE query_pool_test.cc)
