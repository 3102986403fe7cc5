find_package(Boost 1.81 REQUIRED CONFIG)
find_package(spdlog REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_subdirectory(protocols/rest)

graphtap_library(daemon INTERNAL
  SOURCES daemon.cc
          config/config.cc config/job_config.cc config/stream_config.cc
          data/array_file.cc data/batcher.cc data/csv_file.cc data/csv_lines.cc data/csv_number.cc
          data/example_file.cc data/feature_columns.cc data/feed_thread.cc data/infeed.cc
          data/input_files.cc data/row_file.cc data/row_reader.cc data/transforms.cc
          jobs/checkpoint_saver.cc jobs/job.cc jobs/job_taps.cc jobs/outfeed.cc jobs/stepper.cc
          jobs/supervisor.cc jobs/uploads.cc
          protocols/model_info.cc protocols/routes.cc
          serving/batching.cc serving/call_queue.cc serving/call_record.cc serving/call_runner.cc
          system/admin_server.cc system/admin_socket_file.cc system/frugal_files.cc
          system/lasting_memory.cc system/log.cc system/systemd.cc
          versions/checkpoints.cc versions/cpu_comparison.cc versions/model_stamp.cc
          versions/stream_plans.cc versions/version.cc versions/version_set.cc versions/warm_up.cc
          work/in_flight.cc work/in_flight_file.cc work/scheduler.cc work/tally.cc
  PUBLIC graphtap::dashboard graphtap::program graphtap::recorder graphtap::rest
  PRIVATE graphtap::store Boost::headers ${CSV_LIBRARY} PkgConfig::re2 PkgConfig::systemd
          spdlog::spdlog)

graphtap_program(graphtapd SOURCES main.cc LIBRARIES graphtap::daemon)
