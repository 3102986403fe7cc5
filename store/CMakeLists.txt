find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(pugixml REQUIRED)

graphtap_library(store
  SOURCES block_cache.cc client.cc listing.cc object_name.cc object_reader.cc object_store.cc
          object_writer.cc settings.cc
  PUBLIC graphtap::base
  PRIVATE CURL::libcurl OpenSSL::Crypto pugixml::pugixml)
