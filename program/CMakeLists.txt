find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

graphtap_library(program INTERNAL
  SOURCES admin_socket.cc command.cc config_table.cc locations.cc streams.cc unix_socket.cc
  PUBLIC graphtap::proto
  PRIVATE absl::flat_hash_set CLI11::CLI11 PkgConfig::re2 tomlplusplus::tomlplusplus)
target_compile_definitions(graphtap_program PRIVATE GRAPHTAP_VERSION="${PROJECT_VERSION}")
