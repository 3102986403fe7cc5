# The helpers that both of the programs below use.
graphtap_library(cli INTERNAL
  SOURCES control/tap_flags.cc logs/baseline_file.cc logs/filter_flags.cc logs/log_files.cc
          logs/new_directory.cc logs/reporter.cc
          logs/request_ids.cc
  PUBLIC graphtap::present graphtap::program graphtap::store graphtap::writer absl::flat_hash_map
         re2::re2)

graphtap_program(graphtap
  SOURCES main.cc
          logs/archive.cc logs/archive_command.cc logs/cat_command.cc logs/drift_command.cc
          logs/export_command.cc logs/index_command.cc logs/ls_command.cc logs/pipeline.cc
          logs/tail_command.cc logs/unarchive_command.cc logs/verify.cc logs/verify_command.cc
          logs/copies/dropped_requests.cc logs/copies/plugin_name.cc logs/copies/repair.cc
          logs/copies/repair_command.cc logs/copies/rewrite.cc logs/copies/rewrite_command.cc
          logs/export/value_files.cc logs/export/wide_csv.cc
  LIBRARIES graphtap::cli)

if(GRAPHTAP_LOGS_ONLY)
  set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS GRAPHTAP_LOGS_ONLY)
  return()
endif()

target_sources(graphtap PRIVATE
  hand_over.cc demo/child_process.cc demo/demo_command.cc logs/dashboard_command.cc
  control/daemon_flags.cc control/job_command.cc control/reload_command.cc
  control/status_command.cc control/tap_command.cc control/untap_command.cc)
target_link_libraries(graphtap PRIVATE graphtap::dashboard)

# `graphtap demo` needs no checkout, so its graph is compiled in.
graphtap_embed(${PROJECT_SOURCE_DIR}/conf/models/thermostat.pbtxt demo_graph)
file(CONFIGURE OUTPUT demo_graph.inc CONTENT "@demo_graph@\n" @ONLY)
target_include_directories(graphtap SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The commands that need the runtime are a second program, so that the others need not load it.
graphtap_program(graphtap_models
  SOURCES models/main.cc
          models/bench_command.cc models/devices_command.cc models/kernel_checks.cc
          models/model_flags.cc models/model_path.cc models/model_run.cc models/ops_command.cc
          models/profile_command.cc models/run_command.cc
          models/time_by_op.cc models/trace_file.cc models/watch_flags.cc
          models/graph/extract_command.cc models/graph/freeze_command.cc
          models/graph/graph_flags.cc models/graph/inspect_command.cc
          models/graph/inspection_report.cc models/graph/optimize_command.cc
          models/graph/place_command.cc models/graph/quantize_command.cc
          models/graph/replicate_command.cc models/graph/rewriting.cc models/graph/samples.cc
          models/replay/bundle.cc models/replay/compare_versions.cc models/replay/replay_traffic.cc
          models/replay/recorded_step.cc models/replay/replay.cc models/replay/replay_command.cc
  LIBRARIES graphtap::cli graphtap::recorder)
# Like bin/, libexec/ is one level under the prefix, which is how the runtime finds its CUDA plugin.
set_target_properties(graphtap_models PROPERTIES
  OUTPUT_NAME graphtap-models RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
add_dependencies(graphtap graphtap_models)
