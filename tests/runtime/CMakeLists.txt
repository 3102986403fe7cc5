target_sources(unit_tests PRIVATE
  checkpoint_test.cc control_flow_test.cc graph_test.cc kernels_test.cc npy_test.cc passes_test.cc
  saved_model_test.cc session_test.cc subscribe_test.cc workbench_test.cc
  attention_test.cc elementwise_chain_test.cc layout_test.cc non_finite_test.cc
  onnx/importer_test.cc onnx/model_ops_test.cc onnx/provenance_test.cc onnx/values_test.cc
  kernels/array_test.cc kernels/image_test.cc kernels/lists_test.cc kernels/math_test.cc
  kernels/matrix_test.cc kernels/quantize_test.cc kernels/random_test.cc kernels/sparse_test.cc
  kernels/integer_convolution_test.cc kernels/media_test.cc kernels/parsing_test.cc
  kernels/state_test.cc kernels/summary_test.cc kernels/text_test.cc kernels/vector_test.cc)
