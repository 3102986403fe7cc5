target_sources(unit_tests PRIVATE
  record_reader_test.cc sketches_test.cc wire_test.cc)
