find_package(ZLIB REQUIRED)

target_sources(graphtap_runtime PRIVATE
  csv_op.cc example_batch.cc example_ops.cc example_parser.cc sequence_example_ops.cc
  serialization_ops.cc)
target_link_libraries(graphtap_runtime PRIVATE ZLIB::ZLIB)
