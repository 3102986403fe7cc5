find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(pugixml REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)

graphtap_library(store
  SOURCES block_cache.cc client.cc credential_process.cc listing.cc object_name.cc object_reader.cc
          object_store.cc object_writer.cc settings.cc shared_file.cc shell_command.cc
  PUBLIC graphtap::base
  PRIVATE CURL::libcurl OpenSSL::Crypto pugixml::pugixml)
target_include_directories(graphtap_store SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
