target_sources(graphtap_runtime PRIVATE
  compile.cc session.cc session_plan.cc)
