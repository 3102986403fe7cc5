target_sources(graphtap_runtime PRIVATE
  bincount_ops.cc count_ops.cc index_groups.cc layouts.cc ragged_ops.cc ragged_variant_ops.cc
  segment_ops.cc set_ops.cc sparse_join_ops.cc sparse_math_ops.cc sparse_ops.cc)
