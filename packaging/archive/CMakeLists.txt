# Only the release archive has the launcher, and `make` here builds it.
graphtap_program(graphtap_launcher SOURCES launcher.cc ${PROJECT_SOURCE_DIR}/base/install_prefix.cc)
target_link_options(graphtap_launcher PRIVATE -static-pie LINKER:--gc-sections)
set_target_properties(graphtap_launcher PROPERTIES
  EXCLUDE_FROM_ALL ON OUTPUT_NAME launcher RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
