target_sources(graphtap_runtime PRIVATE
  body.cc callees.cc console_listener.cc emit.cc kernel.cc lower.cc resources.cc schedule.cc
  step.cc subgraph.cc)
