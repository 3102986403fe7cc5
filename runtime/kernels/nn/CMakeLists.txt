target_sources(graphtap_runtime PRIVATE
  activation_ops.cc attention_op.cc channels_last_ops.cc convolution.cc convolution_algorithms.cc
  convolution_chain.cc convolution_ops.cc int8_layer.cc normalization_ops.cc pooling_ops.cc
  softmax_ops.cc standardize.cc window_attrs.cc)
