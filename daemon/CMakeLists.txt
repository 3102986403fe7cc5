find_package(Boost 1.81 REQUIRED CONFIG)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

# Joins runtime and writer. `graphtap run` uses it too.
graphtap_library(recorder INTERNAL
  SOURCES model.cc model_versions.cc port.cc source_lines.cc step_recorder.cc
          flight/black_box.cc flight/held_events.cc flight/live_plan.cc flight/step_notes.cc
          flight/tap_settings.cc flight/values.cc
  PUBLIC graphtap::runtime graphtap::writer
  PRIVATE graphtap::proto PkgConfig::re2)

# Finds a daemon and talks to it. The commands use it too.
graphtap_library(admin INTERNAL
  SOURCES config/config_table.cc config/locations.cc system/admin_socket.cc
  PUBLIC graphtap::proto
  PRIVATE absl::flat_hash_set PkgConfig::re2 tomlplusplus::tomlplusplus)

# From a request's bytes to tensors, and back. It has no sockets, so it can be fuzzed.
graphtap_library(rest INTERNAL
  SOURCES http/access.cc http/gzip.cc http/json_writer.cc http/message.cc http/request_parser.cc
          rest/examples.cc rest/json_document.cc rest/json_tensor.cc rest/reply_body.cc
          rest/request_body.cc rest/route.cc
  PUBLIC graphtap::tensor
  PRIVATE graphtap::proto absl::flat_hash_set Boost::headers PkgConfig::re2 ZLIB::ZLIB)

graphtap_library(http INTERNAL
  SOURCES http/listener.cc http/peer.cc http/server.cc
  PUBLIC graphtap::rest
  PRIVATE Boost::headers)

add_subdirectory(dashboard)

graphtap_library(daemon INTERNAL
  SOURCES daemon.cc routes.cc
          config/config.cc config/job_config.cc config/stream_config.cc config/vocabulary_file.cc
          jobs/in_flight.cc jobs/in_flight_file.cc jobs/job.cc jobs/job_taps.cc jobs/scheduler.cc
          jobs/stepper.cc jobs/supervisor.cc jobs/tally.cc jobs/uploads.cc
          serving/batching.cc serving/call_queue.cc serving/call_record.cc serving/call_runner.cc
          serving/cpu_comparison.cc serving/model_info.cc serving/model_stamp.cc serving/version.cc
          serving/version_set.cc serving/warm_up.cc
          stream/array_file.cc stream/batcher.cc stream/checkpoint_saver.cc
          stream/checkpoints.cc stream/csv_file.cc
          stream/csv_lines.cc stream/csv_number.cc stream/example_file.cc stream/feature_columns.cc
          stream/feed_thread.cc stream/infeed.cc stream/input_files.cc stream/outfeed.cc
          stream/row_file.cc
          stream/row_reader.cc stream/stream_plans.cc stream/transforms.cc
          system/admin_server.cc system/frugal_files.cc system/lasting_memory.cc system/log.cc
          system/systemd.cc
  PUBLIC graphtap::admin graphtap::dashboard graphtap::recorder
  PRIVATE graphtap::store Boost::headers ${CSV_LIBRARY} PkgConfig::re2 PkgConfig::systemd
          spdlog::spdlog)

graphtap_program(graphtapd SOURCES main.cc LIBRARIES graphtap::daemon graphtap::command_line)
