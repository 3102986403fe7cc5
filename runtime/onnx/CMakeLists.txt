target_sources(graphtap_runtime PRIVATE
  builder.cc control_ops.cc importer.cc index_ops.cc layer_ops.cc math_ops.cc precision.cc
  recurrent_ops.cc shape_ops.cc source_node.cc tensors.cc window_ops.cc)
