find_package(Boost 1.81 REQUIRED CONFIG)
find_package(spdlog REQUIRED)

add_subdirectory(protocols/rest)

graphtap_library(daemon INTERNAL
  SOURCES daemon.cc
          config/config.cc config/job_config.cc config/reloading.cc config/stream_config.cc
          data/array_file.cc data/batcher.cc data/csv_cells.cc data/csv_file.cc data/csv_lines.cc
          data/csv_number.cc
          data/example_file.cc data/feature_columns.cc data/input_files.cc data/row_file.cc
          data/row_reader.cc data/transforms.cc
          jobs/check_jobs.cc jobs/checkpoint_saver.cc jobs/crash_backoff.cc jobs/feed_thread.cc
          jobs/infeed.cc jobs/job.cc jobs/job_run.cc jobs/job_status.cc jobs/job_taps.cc
          jobs/outfeed.cc jobs/stepper.cc jobs/supervisor.cc jobs/unclean_exit.cc jobs/uploads.cc
          protocols/admin_commands.cc protocols/model_info.cc protocols/rest_exchange.cc
          protocols/routes.cc
          serving/batching.cc serving/reply_queue.cc serving/request.cc serving/request_queue.cc
          serving/request_record.cc serving/request_runner.cc
          system/admin_server.cc system/admin_socket_file.cc system/control_thread.cc
          system/descriptor_cache.cc system/log.cc system/process.cc system/service_reporter.cc
          system/shared_memory.cc system/systemd.cc
          versions/checkpoints.cc versions/cpu_comparison.cc versions/model_stamp.cc
          versions/stream_plans.cc versions/version.cc versions/version_set.cc versions/warm_up.cc
          work/crash_handler.cc work/in_flight.cc work/in_flight_file.cc work/last_exit.cc
          work/scheduler.cc work/tally.cc
  PUBLIC graphtap::dashboard graphtap::program graphtap::recorder graphtap::rest
  PRIVATE graphtap::store Boost::headers PkgConfig::re2 spdlog::spdlog)

graphtap_program(graphtapd SOURCES main.cc LIBRARIES graphtap::daemon)
