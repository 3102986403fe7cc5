find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)

graphtap_library(program INTERNAL
  SOURCES admin_socket.cc command.cc config_table.cc locations.cc signals.cc streams.cc
          unix_socket.cc version.cc
  PUBLIC graphtap::proto
  PRIVATE absl::flat_hash_set CLI11::CLI11 re2::re2 tomlplusplus::tomlplusplus)
target_compile_definitions(graphtap_program PRIVATE GRAPHTAP_VERSION="${PROJECT_VERSION}")

# Only version.cc is compiled again when the commit changes.
set(commit_file ${CMAKE_CURRENT_BINARY_DIR}/commit.inc)
add_custom_target(graphtap_commit BYPRODUCTS ${commit_file} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_file}
          -P ${PROJECT_SOURCE_DIR}/cmake/WriteCommit.cmake)
add_dependencies(graphtap_program graphtap_commit)
target_include_directories(graphtap_program SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(version.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
