find_package(Boost 1.81 REQUIRED CONFIG)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)

graphtap_library(http INTERNAL
  SOURCES acceptor.cc access.cc byte_range.cc inflate.cc listener.cc message.cc openssl.cc peer.cc
          request_id.cc request_parser.cc server.cc tls_context.cc tls_relay.cc
  PUBLIC graphtap::base
  PRIVATE absl::flat_hash_set Boost::headers re2::re2 ZLIB::ZLIB ${CMAKE_DL_LIBS})
# Only the headers of OpenSSL are needed here; see openssl.h.
target_include_directories(graphtap_http SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
