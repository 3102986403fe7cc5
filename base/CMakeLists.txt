# The name of utfcpp's CMake target differs between its releases, and it is only headers.
find_path(UTFCPP_INCLUDE_DIR utf8/checked.h PATH_SUFFIXES utf8cpp REQUIRED)

graphtap_library(base
  SOURCES cgroup.cc clock.cc file_system.cc install_prefix.cc local_file_system.cc local_time.cc
          text.cc units.cc
  PUBLIC absl::status absl::statusor absl::strings absl::time Threads::Threads
  PRIVATE absl::str_format)
target_include_directories(graphtap_base SYSTEM PUBLIC $<BUILD_INTERFACE:${UTFCPP_INCLUDE_DIR}>)
