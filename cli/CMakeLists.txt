pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

graphtap_program(graphtap
  SOURCES filter_flags.cc log_files.cc main.cc
          commands/archive.cc commands/cat.cc commands/export.cc commands/ls.cc commands/repair.cc
          commands/rewrite.cc commands/tail.cc commands/unarchive.cc commands/verify.cc
          output/csv.cc output/reporter.cc output/streams.cc output/table.cc output/text_line.cc
          work/archive.cc work/cursor_file.cc work/last_attempts.cc work/long_csv.cc
          work/new_directory.cc work/pipeline.cc work/repair.cc work/request_story.cc
          work/rewrite.cc work/series_stats.cc work/value_files.cc work/verify.cc work/wide_csv.cc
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
    work/model_run.cc work/time_by_op.cc work/trace_file.cc)
  target_link_libraries(graphtap PRIVATE graphtap::admin graphtap::dashboard graphtap::recorder)
endif()
