target_sources(unit_tests PRIVATE
  block_cache_test.cc settings_test.cc signature_test.cc uploader_test.cc)
