find_package(Boost 1.81 REQUIRED CONFIG)
find_package(spdlog REQUIRED)

# graphtap does its own TLS, so the smaller build of gRPC will do, where there is one. gRPC's own CMake
# package would bring in protobuf a second time, and needs programs that are not needed here.
find_path(GRPC_INCLUDE_DIR grpc/grpc.h REQUIRED)
find_library(GRPC_LIBRARY NAMES grpc_unsecure grpc REQUIRED)
find_library(GPR_LIBRARY gpr REQUIRED)

add_subdirectory(messages)

graphtap_library(daemon INTERNAL
  SOURCES daemon.cc
          config/config.cc config/config_draft.cc config/job_config.cc config/network_config.cc
          config/reloading.cc config/serve_flags.cc config/stream_config.cc
          config/tensorflow_serving_files.cc config/tensorflow_serving_flags.cc config/trial_config.cc
          config/triton.cc
          data/array_file.cc data/batcher.cc data/csv_cells.cc data/csv_file.cc data/csv_lines.cc
          data/csv_number.cc
          data/example_file.cc data/feature_columns.cc data/input_files.cc data/row_file.cc
          data/row_reader.cc data/transforms.cc
          jobs/check_jobs.cc jobs/crash_backoff.cc jobs/job.cc jobs/job_profiles.cc jobs/job_run.cc
          jobs/job_status.cc jobs/job_taps.cc jobs/supervisor.cc jobs/unclean_exit.cc jobs/uploads.cc
          logdir/disk_watch.cc logdir/summary_keeper.cc
          protocols/admin_commands.cc protocols/catalog.cc protocols/kserve_info.cc
          protocols/servers.cc protocols/serving_info.cc
          protocols/grpc_api/grpc_call.cc protocols/grpc_api/grpc_methods.cc
          protocols/grpc_api/grpc_server.cc protocols/grpc_api/grpc_services.cc
          protocols/grpc_api/kserve_service.cc protocols/grpc_api/standard_services.cc
          protocols/grpc_api/tensorflow_serving_service.cc
          protocols/http_api/http_exchange.cc protocols/http_api/kserve.cc
          protocols/http_api/message_json.cc protocols/http_api/model_info.cc
          protocols/http_api/rest.cc protocols/http_api/routes.cc
          serving/batching.cc serving/reply_queue.cc serving/request.cc serving/request_queue.cc
          serving/request_record.cc serving/request_runner.cc serving/shadow.cc
          stepping/checkpoint_saver.cc stepping/feed_thread.cc stepping/infeed.cc stepping/outfeed.cc
          stepping/stepper.cc
          system/admin_server.cc system/control_thread.cc
          system/descriptor_cache.cc system/log.cc system/process.cc system/service_reporter.cc
          system/shared_memory.cc system/socket_file.cc system/systemd.cc
          versions/bucket_mirror.cc versions/checkpoints.cc versions/cpu_comparison.cc
          versions/canary.cc versions/model_stamp.cc
          versions/stream_plans.cc versions/version.cc versions/version_set.cc versions/warm_up.cc
          work/crash_handler.cc work/in_flight.cc work/in_flight_file.cc work/last_exit.cc
          work/recent_replies.cc work/scheduler.cc work/tally.cc
  PUBLIC graphtap::dashboard graphtap::messages graphtap::program graphtap::recorder
  PRIVATE graphtap::store absl::synchronization Boost::headers re2::re2 spdlog::spdlog
          ${GRPC_LIBRARY} ${GPR_LIBRARY})
target_include_directories(graphtap_daemon SYSTEM PRIVATE ${GRPC_INCLUDE_DIR})
target_compile_definitions(graphtap_daemon PRIVATE GRAPHTAP_VERSION="${PROJECT_VERSION}")

graphtap_program(graphtapd SOURCES main.cc LIBRARIES graphtap::daemon)
