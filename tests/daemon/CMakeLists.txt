target_sources(unit_tests PRIVATE
  config_test.cc jobs_test.cc protocols/rest_test.cc stream_test.cc)
