find_package(PNG REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/Protobuf.cmake)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

graphtap_library(proto
  SOURCES archive.cc archive_format.cc crc32c.cc foreign_file.cc manifest.cc media_encoding.cc
          range_checksums.cc record_reader.cc request_context.cc segment_name.cc tap_text.cc
          sketches/column_sketch.cc sketches/quantile_sketch.cc sketches/value_counts.cc
  PUBLIC graphtap::base absl::flat_hash_map absl::flat_hash_set protobuf::libprotobuf
  PRIVATE absl::str_format PkgConfig::isal PkgConfig::zstd PNG::PNG)
set(schemas tensor graph saved_model event manifest cursor example hparams bundle admin onnx counts
            profile segment_summary)
list(TRANSFORM schemas PREPEND graphtap/proto/)
graphtap_add_schemas(graphtap_proto ${schemas})
