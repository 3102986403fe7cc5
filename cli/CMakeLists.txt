pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

graphtap_program(graphtap
  SOURCES filter_flags.cc log_files.cc main.cc
          commands/archive.cc commands/cat.cc commands/export.cc commands/ls.cc commands/repair.cc
          commands/rewrite.cc commands/tail.cc commands/unarchive.cc commands/verify.cc
          export/last_attempts.cc export/long_csv.cc export/value_files.cc export/wide_csv.cc
          output/csv.cc output/new_directory.cc output/reporter.cc output/streams.cc output/table.cc
          output/text_line.cc
          read/pipeline.cc read/request_story.cc read/series_stats.cc
          upkeep/archive.cc upkeep/plugin_name.cc upkeep/repair.cc upkeep/rewrite.cc
          upkeep/verify.cc
  LIBRARIES graphtap::command_line graphtap::store graphtap::values graphtap::writer
            absl::flat_hash_map PkgConfig::re2)

if(GRAPHTAP_LOGS_ONLY)
  set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS GRAPHTAP_LOGS_ONLY)
else()
  target_sources(graphtap PRIVATE
    daemon_flags.cc model_flags.cc model_path.cc tap_flags.cc
    commands/bench.cc commands/dashboard.cc commands/devices.cc commands/job.cc commands/ops.cc
    commands/reload.cc commands/replay.cc commands/run.cc commands/status.cc commands/tap.cc
    graph/cut.cc graph/graph_flags.cc graph/inspect.cc graph/inspection_report.cc graph/place.cc
    graph/quantize.cc graph/rewriting.cc graph/samples.cc
    replay/compare_versions.cc replay/difference.cc replay/recorded_step.cc replay/replay.cc
    run/kernel_checks.cc run/model_run.cc run/time_by_op.cc run/trace_file.cc)
  target_link_libraries(graphtap PRIVATE graphtap::admin graphtap::dashboard graphtap::recorder)
endif()
