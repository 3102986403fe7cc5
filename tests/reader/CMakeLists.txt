target_sources(unit_tests PRIVATE
  compressed_test.cc cursor_file_test.cc drift_test.cc events_test.cc follower_model_test.cc follower_test.cc
  index_test.cc live_test.cc queries_test.cc random_log.cc summaries_test.cc time_bounds_test.cc)
