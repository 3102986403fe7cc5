target_sources(graphtap_runtime PRIVATE
  built_in_registry.cc compile.cc session.cc session_plan.cc)
