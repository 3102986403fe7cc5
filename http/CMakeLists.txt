find_package(Boost 1.81 REQUIRED CONFIG)
find_package(ZLIB REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

graphtap_library(http INTERNAL
  SOURCES access.cc gzip.cc json_writer.cc listener.cc message.cc peer.cc request_parser.cc
          server.cc
  PUBLIC graphtap::base
  PRIVATE absl::flat_hash_set Boost::headers PkgConfig::re2 ZLIB::ZLIB)
