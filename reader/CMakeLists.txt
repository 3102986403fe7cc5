find_package(Eigen3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

graphtap_library(reader
  SOURCES records/compressed_file.cc records/decompressor.cc records/record_file.cc
          drift/distance.cc drift/drift.cc drift/merged_windows.cc drift/window_choice.cc
          events/batch.cc events/contents.cc events/event_decoder.cc events/filter.cc
          events/last_attempts.cc events/matcher.cc events/request_counts.cc
          events/summary_decoder.cc events/tensor_numbers.cc events/time_bounds.cc
          events/value.cc
          index/block_reader.cc index/chart_lines.cc index/chart_query.cc index/event_query.cc
          index/index_data.cc index/log_index.cc index/outline.cc index/tag_stats.cc
          index/traffic_query.cc
          runs/cursor.cc runs/cursor_file.cc runs/damage_tracker.cc runs/directory.cc
          runs/file_tail.cc runs/final_size.cc runs/first_values.cc runs/list_log.cc
          runs/log_reader.cc runs/read_runs.cc runs/read_history.cc runs/read_last.cc
          runs/requests.cc runs/run_tail.cc runs/watcher.cc
          summaries/block_selection.cc summaries/key_filter.cc summaries/segment_summary.cc
          summaries/summaries.cc summaries/summary_builder.cc summaries/summary_file.cc
          summaries/totals.cc
          tables/column.cc tables/column_buffer.cc tables/detail_columns.cc tables/part_reader.cc
          tables/run_table.cc tables/step_table.cc tables/table.cc tables/table_source.cc
          tables/tensor_column.cc tables/value_columns.cc tables/wide_rows.cc
  PUBLIC graphtap::proto absl::flat_hash_map
  PRIVATE absl::flat_hash_set $<BUILD_INTERFACE:Eigen3::Eigen>
          re2::re2 PkgConfig::zstd ZLIB::ZLIB)
