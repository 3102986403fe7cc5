target_sources(graphtap_runtime PRIVATE
  color_ops.cc filter_ops.cc projective_op.cc resizing.cc sampling_ops.cc suppression_ops.cc)
