target_sources(graphtap_runtime PRIVATE
  checkpoint_ops.cc optimizer.cc optimizer_ops.cc queue.cc queue_ops.cc row_indices.cc
  scatter_ops.cc table.cc table_ops.cc variable_ops.cc vocabulary.cc)
# Without it, a loop with a square root is not vectorised.
set_source_files_properties(optimizer_ops.cc TARGET_DIRECTORY graphtap_runtime
  PROPERTIES COMPILE_OPTIONS -fno-math-errno SKIP_PRECOMPILE_HEADERS ON)
