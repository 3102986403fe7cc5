target_sources(graphtap_runtime PRIVATE
  attention.cc batch_norm.cc casts.cc chains.cc elementwise.cc fold.cc formulas.cc int8.cc layers.cc
  layout.cc merge.cc padding.cc passes.cc pattern.cc post_op_fusion.cc)
