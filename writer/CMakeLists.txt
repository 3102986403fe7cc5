graphtap_library(writer
  SOURCES event_encoding.cc run_lock.cc run_recovery.cc run_writer.cc segment_tally.cc
          segment_writer.cc step_order.cc step_writer.cc summary.cc text_mirror.cc write_queue.cc
  PUBLIC graphtap::base
  PRIVATE graphtap::proto absl::flat_hash_map)
