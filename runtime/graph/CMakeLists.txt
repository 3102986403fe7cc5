target_sources(graphtap_runtime PRIVATE
  attr_value.cc function_def.cc function_library.cc graph.cc graph_builder.cc graph_file.cc
  missing_ops.cc names.cc node_types.cc op_def.cc op_signature.cc registry.cc)
