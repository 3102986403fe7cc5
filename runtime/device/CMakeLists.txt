target_sources(graphtap_runtime PRIVATE
  assert_guards.cc backends.cc command_queue.cc device_context.cc device_session.cc health.cc
  host_call.cc memory_pool.cc mismatch.cc placement.cc reports.cc roles.cc spare_streams.cc trial.cc
  variables.cc
  ops/array_ops.cc ops/elementwise_ops.cc ops/fused_ops.cc ops/launch.cc ops/matrix_ops.cc
  ops/row_ops.cc ops/state_ops.cc ops/statistics.cc ops/table.cc ops/window_ops.cc
  testing/checked_memory.cc testing/execution.cc testing/kernel_cases.cc testing/kernel_check.cc
  testing/test_device.cc)
target_link_libraries(graphtap_runtime PRIVATE ${CMAKE_DL_LIBS})
