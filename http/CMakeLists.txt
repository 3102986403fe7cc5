find_package(Boost 1.81 REQUIRED CONFIG)
find_package(ZLIB REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)

graphtap_library(http INTERNAL
  SOURCES access.cc gzip.cc listener.cc message.cc peer.cc request_parser.cc server.cc
  PUBLIC graphtap::base
  PRIVATE absl::flat_hash_set Boost::headers PkgConfig::re2 ZLIB::ZLIB)
target_include_directories(graphtap_http SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
