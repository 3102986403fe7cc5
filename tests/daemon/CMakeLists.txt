target_sources(unit_tests PRIVATE
  config/config_test.cc data/csv_cells_test.cc data/stream_test.cc jobs/job_test.cc
  jobs/supervisor_test.cc logdir/disk_watch_test.cc
  messages/kserve_test.cc messages/prediction_test.cc messages/rest_test.cc
  serving/request_queue_test.cc serving/request_runner_test.cc
  system/descriptor_cache_test.cc versions/canary_test.cc
  work/in_flight_test.cc work/recent_replies_test.cc
  work/scheduler_test.cc)
