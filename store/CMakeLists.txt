find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(pugixml REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)

graphtap_library(store
  SOURCES block_cache.cc client.cc credential_process.cc libraries.cc listing.cc object_name.cc
          object_reader.cc object_store.cc object_writer.cc settings.cc shared_file.cc
          shell_command.cc signature.cc
  PUBLIC graphtap::base
  PRIVATE pugixml::pugixml ${CMAKE_DL_LIBS})
# Only the headers of libcurl and OpenSSL are needed here; see libraries.h.
target_include_directories(graphtap_store SYSTEM PRIVATE
  ${CURL_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
