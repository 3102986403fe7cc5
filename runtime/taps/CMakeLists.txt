target_sources(graphtap_runtime PRIVATE
  modules.cc numerics.cc numerics_origin.cc numerics_trail.cc pruned.cc subscribe.cc tap_op.cc
  taps.cc unfused.cc)
