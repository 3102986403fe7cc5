target_sources(graphtap_runtime PRIVATE
  numerics.cc numerics_reporter.cc pruned.cc subscribe.cc tap_op.cc taps.cc unfused.cc)
