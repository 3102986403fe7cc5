find_package(PNG REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/Protobuf.cmake)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(schemas tensor graph saved_model event manifest cursor example hparams bundle admin onnx)
list(TRANSFORM schemas PREPEND graphtap/proto/)
list(TRANSFORM schemas REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/schema/\\0.proto"
     OUTPUT_VARIABLE schema_files)
list(TRANSFORM schemas REPLACE ".+" "${generated}/\\0.pb.cc" OUTPUT_VARIABLE generated_sources)
list(TRANSFORM schemas REPLACE ".+" "${generated}/\\0.pb.h" OUTPUT_VARIABLE generated_headers)
add_custom_command(
  OUTPUT ${generated_sources} ${generated_headers}
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR}/schema
          ${schema_files}
  DEPENDS ${schema_files}
  VERBATIM)

graphtap_library(proto
  SOURCES archive.cc archive_format.cc crc32c.cc foreign_file.cc manifest.cc media_encoding.cc
          range_checksums.cc record_reader.cc segment_name.cc tap_text.cc ${generated_sources}
  PUBLIC graphtap::base protobuf::libprotobuf
  PRIVATE absl::str_format PkgConfig::isal PkgConfig::zstd PNG::PNG)
target_include_directories(graphtap_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
