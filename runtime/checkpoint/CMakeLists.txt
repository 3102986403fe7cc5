find_library(LEVELDB_LIBRARY leveldb REQUIRED)
find_library(SNAPPY_LIBRARY snappy REQUIRED)

target_sources(graphtap_runtime PRIVATE
  bundle_commit.cc bundle_index.cc bundle_reader.cc bundle_writer.cc checkpoint.cc slice.cc string_coding.cc)
target_link_libraries(graphtap_runtime PRIVATE ${LEVELDB_LIBRARY} ${SNAPPY_LIBRARY})
