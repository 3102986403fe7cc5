find_package(Eigen3 REQUIRED)
target_link_libraries(graphtap_runtime PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

target_sources(graphtap_runtime PRIVATE
  arithmetic_ops.cc cast_op.cc column_totals.cc elementwise_chain.cc
  comparison_ops.cc complex_ops.cc division_ops.cc formula.cc
  fourier.cc reduction_ops.cc scan_ops.cc select_ops.cc unary.cc unary_ops.cc)
