target_sources(graphtap_runtime PRIVATE
  blend.cc grid_ops.cc integer_ops.cc lookup_ops.cc narrow_types.cc place_ops.cc pool_op.cc
  region_ops.cc resample_ops.cc sequence_ops.cc size_ops.cc svm_ops.cc token_ops.cc tree_op.cc)
