graphtap_library(writer
  SOURCES event_encoding.cc mirror_writer.cc print_limiter.cc run_writer.cc step_order.cc
          step_writer.cc summary.cc text_mirror.cc uploader.cc
          queue/batch_writer.cc queue/frame_buffer.cc queue/losses.cc queue/write_backlog.cc
          queue/write_pacer.cc queue/write_queue.cc
          retention/archiver.cc retention/disk_budget.cc retention/inventory.cc
          retention/retention.cc retention/without_payloads.cc
          segments/live_segment.cc segments/run_lock.cc segments/run_recovery.cc
          segments/segment_tally.cc segments/segment_writer.cc segments/syncer.cc
  PUBLIC graphtap::base
  PRIVATE graphtap::proto absl::flat_hash_map)
