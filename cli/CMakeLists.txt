pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

graphtap_program(graphtap
  SOURCES main.cc
          logs/archive.cc logs/archive_command.cc logs/cat_command.cc logs/export_command.cc
          logs/filter_flags.cc logs/log_files.cc logs/ls_command.cc logs/new_directory.cc
          logs/pipeline.cc logs/plugin_name.cc logs/repair.cc logs/repair_command.cc
          logs/reporter.cc logs/request_story.cc logs/rewrite.cc logs/rewrite_command.cc
          logs/series_stats.cc logs/tail_command.cc logs/unarchive_command.cc logs/verify.cc
          logs/verify_command.cc
          logs/export/csv.cc logs/export/last_attempts.cc logs/export/long_csv.cc
          logs/export/value_files.cc logs/export/wide_csv.cc
  LIBRARIES graphtap::present graphtap::program graphtap::store graphtap::writer
            absl::flat_hash_map PkgConfig::re2)

if(GRAPHTAP_LOGS_ONLY)
  set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS GRAPHTAP_LOGS_ONLY)
else()
  target_sources(graphtap PRIVATE
    logs/dashboard_command.cc
    control/daemon_flags.cc control/job_command.cc control/reload_command.cc
    control/status_command.cc control/tap_command.cc
    models/bench_command.cc models/devices_command.cc models/kernel_checks.cc models/model_flags.cc
    models/model_path.cc models/model_run.cc models/ops_command.cc models/replay_command.cc
    models/run_command.cc models/tap_flags.cc models/time_by_op.cc models/trace_file.cc
    models/graph/cut.cc models/graph/graph_flags.cc models/graph/inspect.cc
    models/graph/inspection_report.cc models/graph/place.cc models/graph/quantize.cc
    models/graph/rewriting.cc models/graph/samples.cc
    models/replay/compare_versions.cc models/replay/difference.cc models/replay/recorded_step.cc
    models/replay/replay.cc)
  target_link_libraries(graphtap PRIVATE graphtap::dashboard graphtap::recorder)
endif()
