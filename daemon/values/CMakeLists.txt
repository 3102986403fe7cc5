find_package(fmt REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)

# A log's values and a daemon's status as JSON and text, for the commands and the dashboard alike.
graphtap_library(values INTERNAL
  SOURCES daemon_status.cc describe.cc flight_records.cc json_line.cc scalar_sample.cc
          stored_tensor.cc
  PUBLIC graphtap::proto graphtap::reader graphtap::tensor absl::str_format fmt::fmt-header-only)
target_include_directories(graphtap_values SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIR})
