target_sources(unit_tests PRIVATE
  events_test.cc fault_sweep_test.cc limits_test.cc payload_expiry_test.cc removal_test.cc
  retention_test.cc run_writer_test.cc trouble_test.cc
  queue/batch_writer_test.cc queue/frame_buffer_test.cc queue/losses_test.cc
  queue/write_backlog_test.cc queue/write_health_test.cc queue/write_pacer_test.cc
  queue/write_queue_test.cc)
