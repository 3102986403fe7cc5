find_package(utf8cpp REQUIRED)

graphtap_library(base
  SOURCES cgroup.cc clock.cc file_system.cc install_prefix.cc local_file_system.cc local_time.cc
          text.cc units.cc
  PUBLIC absl::status absl::statusor absl::strings absl::time Threads::Threads
  PRIVATE absl::str_format $<BUILD_INTERFACE:utf8cpp>)
