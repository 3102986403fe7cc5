target_sources(graphtap_runtime PRIVATE
  builder.cc external_data.cc importer.cc node_order.cc op_table.cc ports.cc precision.cc
  provenance.cc source_node.cc tensors.cc value_type.cc
  ops/attention_ops.cc ops/control_ops.cc ops/encoder_ops.cc ops/families.cc ops/fused_ops.cc
  ops/index_ops.cc ops/layer_ops.cc ops/logging_ops.cc ops/loss_ops.cc ops/math_ops.cc
  ops/predictor_ops.cc ops/quantize_ops.cc ops/random_ops.cc ops/recurrent_ops.cc
  ops/sampling_ops.cc ops/sequence_ops.cc ops/shape_ops.cc ops/signal_ops.cc ops/text_ops.cc
  ops/tree_ops.cc ops/window_ops.cc)
