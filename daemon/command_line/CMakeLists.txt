find_package(CLI11 REQUIRED)

# Flags, error lines and exit statuses, so that graphtapd and every command have the same.
graphtap_library(command_line INTERNAL
  SOURCES command.cc
  PUBLIC graphtap::base
  PRIVATE CLI11::CLI11)
target_compile_definitions(graphtap_command_line PRIVATE GRAPHTAP_VERSION="${PROJECT_VERSION}")
